"""Read any source back into plain lists, to compare with what was written."""

import numpy as np

from olskit.data.chunk import Coded, Request, missing
from olskit.data.opening import Streamed, open_table


def lister():
    """A closure, so that it reaches workers that cannot import the tests."""

    def listed(column):
        absent = missing(column)
        absent = np.zeros(len(column), bool) if absent is None else absent
        if absent.all():
            return [None] * len(column)
        cells = column.labels[column.codes] if isinstance(column, Coded) else column
        return [None if gap else cell for cell, gap in zip(cells.tolist(), absent, strict=True)]

    return lambda chunk: {n: listed(c) for n, c in (chunk.values | chunk.labels).items()}


def source_of(data, values="", labels=""):
    request = Request(tuple(values.split()), tuple(labels.split()))
    return open_table(data, request.names).read(request)


def read(data, values="", labels=""):
    return source_of(data, values, labels).reduce(lister())


def read_both_ways(data, values="", labels=""):
    """The cells, which must be the same whether they are loaded or streamed."""
    loaded = read(data, values, labels)
    assert read(Streamed(data, 7), values, labels) == loaded
    return loaded


def notes_of(data, values="", labels=""):
    table = open_table(data, (values + " " + labels).split())
    read(table, values, labels)
    return " ".join(table.notes)
