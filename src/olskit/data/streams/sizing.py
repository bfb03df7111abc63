"""How many rows make a chunk, when they come from a file or a cluster."""

# Enough rows that Python's cost per chunk vanishes beside the arithmetic.
CHUNK_ROWS = 1 << 17
# 32 MB of float64, so that the chunks in flight stay small however wide the data is.
CHUNK_CELLS = 1 << 22


def chunk_rows_for(width: int) -> int:
    return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(1, width)))
