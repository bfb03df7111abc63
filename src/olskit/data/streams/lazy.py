"""polars LazyFrames, streamed by polars' own engine."""

from collections.abc import Callable, Sequence

import polars as pl

from olskit.data.chunk import Chunk, Request
from olskit.data.streams.sizing import chunk_rows_for
from olskit.data.streams.streaming import Batch, Flow, Stream, StreamTable
from olskit.errors import OlskitError
from olskit.linalg.arrays import Vector

POLARS_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
# Below this share of a full chunk, Python's cost for each piece outweighs that of joining them.
LEAST_SHARE = 0.25


def select(frame: pl.LazyFrame, held: Sequence[str], names: Sequence[str]) -> pl.LazyFrame:
    """The named columns, or the first to count rows by. `pl.col` would read `^a$` as a pattern."""
    positions = {name: i for i, name in enumerate(held)}
    return frame.select(pl.nth([positions[name] for name in names] or [0]))


def frames(query: pl.LazyFrame, width: int, as_stored: bool = False) -> Flow[pl.DataFrame]:
    """Run a query in pieces that are the same each time. Yields at least one.

    A plain scan of a file can keep its pieces `as_stored`, which saves copying them into others.
    """
    rows = chunk_rows_for(width)
    held: list[pl.DataFrame] = []
    size, empty = 0, True
    for frame in query.collect_batches(chunk_size=None if as_stored else rows):
        held.append(frame)
        size += frame.height
        if size >= rows * LEAST_SHARE:
            joined, pieces = pl.concat(held), max(1, size // rows)
            yield from joined.iter_slices(-(-size // pieces))
            held, size, empty = [], 0, False
    if held or empty:
        yield pl.concat(held) if held else pl.DataFrame(schema=query.collect_schema())


class LazyTable(StreamTable):
    is_query = True

    def __init__(self, frame: pl.LazyFrame) -> None:
        try:
            super().__init__(frame.collect_schema().names())
        except (OSError, *POLARS_FAULTS) as error:
            raise _failed(error) from error
        self._frame = frame

    def stream(self, request: Request) -> Stream:
        query = select(self._frame, self.names, request.names)

        def batches() -> Flow[Batch]:
            row = 0
            try:
                for frame in frames(query, len(request.names)):
                    yield Batch.of(frame, request, row=row)
                    row += frame.height
            except (OSError, *POLARS_FAULTS) as error:
                raise _failed(error) from error

        return Stream(batches, None)

    def lazy_map(
        self, request: Request, names: Sequence[str], compute: Callable[[Chunk], Sequence[Vector]]
    ) -> pl.LazyFrame:
        """Only the new columns, with one row for each of the input's, in its order."""
        schema = pl.Schema(dict.fromkeys(names, pl.Float64))

        def apply(frame: pl.DataFrame) -> pl.DataFrame:
            if not frame.height:
                return pl.DataFrame(schema=schema)
            start = frame.get_column(_POSITION)[0]
            chunk = Batch.of(frame, request, row=start).chunk(start)
            return pl.DataFrame(dict(zip(names, compute(chunk), strict=True)), schema=schema)

        numbered = select(self._frame, self.names, request.names).with_row_index(_POSITION)
        return numbered.map_batches(apply, schema=schema, streamable=True)


_POSITION = "<position>"


def _failed(error: BaseException) -> OlskitError:
    return OlskitError(f"polars could not run the LazyFrame: {str(error).partition(chr(10))[0]}")
