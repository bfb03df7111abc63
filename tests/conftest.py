from zlib import crc32

import pytest

from tests.backends import dask_client, spark  # noqa: F401


def pytest_addoption(parser):
    parser.addoption(
        "--one-case", action="store_true", help="run one case of each parametrised test"
    )


@pytest.hookimpl(trylast=True)  # after -k, so that the case is one that was asked for
def pytest_collection_modifyitems(config, items):
    """A slice as wide as the suite. A hash of its name picks the case, wherever its file lives."""
    if not config.getoption("--one-case"):
        return
    cases = {}
    for item in items:
        cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    chosen = {min(group, key=lambda item: crc32(item.name.encode())) for group in cases.values()}
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]
