import pytest

from olskit.data.text import records


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """A file of a few hundred bytes is read as a large one is: in many blocks."""
    monkeypatch.setattr(records, "FIRST_BLOCK_BYTES", 100)
    monkeypatch.setattr(records, "BLOCK_BYTES", 60)
