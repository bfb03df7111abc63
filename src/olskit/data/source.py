"""What a backend provides, and how the summaries of its chunks merge."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from olskit.data.chunk import Chunk, Request
from olskit.errors import OlskitError, public_name
from olskit.linalg.arrays import Indices, Vector

if TYPE_CHECKING:
    from olskit.data.rereading import Passes

S = TypeVar("S")


def merge(earlier: Any, later: Any) -> Any:
    """Join the summaries of two neighbouring runs of rows.

    A summary is anything with `+` (lists concatenate), or a tuple or dict of summaries, so that
    several ride one pass. None is the summary of no rows.
    """
    if earlier is None or later is None:
        return later if earlier is None else earlier
    if isinstance(earlier, tuple):
        return tuple(map(merge, earlier, later))
    if isinstance(earlier, dict):
        return {key: merge(earlier.get(key), later.get(key)) for key in earlier | later}
    return earlier + later


def merge_all(summaries: Iterable[S | None]) -> S | None:
    """Merge in order, as a binary tree: rounding grows with the logarithm of the count."""
    stack: list[tuple[int, Any]] = []
    for summary in summaries:
        height = 0
        while stack and stack[-1][0] == height:
            summary, height = merge(stack.pop()[1], summary), height + 1
        stack.append((height, summary))
    total: S | None = None
    while stack:
        total = merge(stack.pop()[1], total)
    return total


@dataclass(frozen=True)
class Final:
    """A summary that later rows cannot change."""

    value: Any

    def __add__(self, later: "Final") -> "Final":
        return self


class Source(ABC):
    """Chosen columns of a table. Every pass sees the same chunks, in the same order."""

    #: The rows live on other machines, and must not be brought here.
    distributed = False
    #: For rows that are read again on each pass, what keeps their checksum.
    passes: "Passes | None" = None

    @abstractmethod
    def head(self) -> Chunk:
        """Some early rows (none only if there are none), to show each column's kind and size."""

    @abstractmethod
    def reduce(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        """Summarise each chunk that has rows, and `merge` the results in row order."""

    def chunks(self) -> Iterator[Chunk]:
        """The chunks, one after another, in this process."""
        raise OlskitError("The rows of a distributed frame are never collected.")

    def numbered(self) -> "Source":
        """This source with `Chunk.start` counted over the whole of it, not in each partition."""
        return self

    def in_fixed_order(self) -> "Source":
        """This source, refusing a pass whose rows come in another order than the first one's."""
        return self


class RereadSource(Source):
    """Rows that are read again for each pass, and so may not be the same each time."""

    passes: "Passes"
    _by_position = False

    @abstractmethod
    def run_pass(self, summarise: Callable[[Chunk], Any]) -> Any:
        """`reduce`, without the check that the rows are those of the first pass."""

    def reduce(self, summarise: Callable[[Chunk], S | None]) -> S | None:
        return self.passes.watch(self.run_pass, summarise, self._by_position)  # type: ignore[no-any-return]

    def in_fixed_order(self) -> Self:
        fixed = copy.copy(self)
        fixed._by_position = True
        return fixed


def streamed_vector_error(role: str) -> OlskitError:
    name = public_name(role)
    return OlskitError(f"With data that is streamed, {name} must be the name of a column.")


class Table(ABC):
    """The user's data, before any column is read."""

    #: The names of the columns, in order.
    names: Sequence[str]
    #: Levels of a pandas index. They can be read by name, but `.` does not stand for them.
    index_names: Sequence[str] = ()
    #: Results come back as pandas frames.
    is_pandas = False
    #: An engine computes the rows on each read, and promises neither the same ones nor their order.
    is_query = False

    @abstractmethod
    def read(self, request: Request) -> Source:
        """The columns asked for. Their names are among `names`."""

    def vector(self, role: str, vector: Any) -> "Table":
        """This table with `vector` as one more column, named `role`."""
        raise streamed_vector_error(role)

    def has(self, name: str) -> bool:
        return name in self.names or name in self.index_names

    def afresh(self) -> "Table":
        """This table, without any rows that it has kept from an earlier read."""
        return self

    def row_labels(self, positions: Indices) -> Any | None:
        """The index labels of these rows, if the table has an index."""
        return None

    @property
    def is_lazy(self) -> bool:
        """Whether it has a `lazy_map` of its own."""
        return type(self).lazy_map is not Table.lazy_map

    def lazy_map(
        self, request: Request, names: Sequence[str], compute: Callable[[Chunk], Sequence[Vector]]
    ) -> Any | None:
        """For lazy data, a lazy frame of the same kind with the float columns `names`."""
        return None

    @property
    def notes(self) -> Sequence[str]:
        """What the reader decided that the user should know, once columns have been read."""
        return ()
