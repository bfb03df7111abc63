"""The pass over a text file that finds the type of each column that is not plain numbers."""

from bisect import bisect_right
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace

import numpy as np

from olskit.data.source import merge_all
from olskit.data.streams.progress import progress
from olskit.data.streams.streaming import Flow, ordered_map
from olskit.data.text.cell_types import CellTypes, Census, examine
from olskit.data.text.parsing import Parsed

# Trying the notations costs milliseconds however few the cells, so the distinct cells of many
# blocks are examined together, up to about this many.
EXAMINED_CELLS = 50_000

# A block without its columns, the position of its first row, and a census of each column.
_Counted = tuple[Parsed, int, dict[str, Census]]


def survey(
    blocks: Flow[Parsed], as_labels: Mapping[str, bool], na_values: Collection[str], rows: int
) -> dict[str, CellTypes]:
    """The evidence for each column of `as_labels`, over about `rows` rows."""

    def runs() -> Flow[list[_Counted]]:
        run: list[_Counted] = []
        start = cells = 0
        with closing(blocks), progress(rows) as show:
            for block in blocks:
                censuses = {name: block.text[name].census(start) for name in as_labels}
                run.append((replace(block, numbers=np.empty((0, 0)), text={}), start, censuses))
                cells += sum(len(census.text) for census in censuses.values())
                show(start := start + block.size)
                if cells > EXAMINED_CELLS:
                    yield run
                    run, cells = [], 0
        if run:
            yield run

    def look(run: list[_Counted]) -> dict[str, CellTypes]:
        def locate(row: int) -> str:
            block, start, _ = run[bisect_right(run, row, key=lambda counted: counted[1]) - 1]
            return block.locate(row - start)

        return {
            name: examine(Census.joined([of[name] for *_, of in run]), labels, na_values, locate)
            for name, labels in as_labels.items()
        }

    with closing(ordered_map(look, runs())) as found:
        return merge_all(found) or {}
