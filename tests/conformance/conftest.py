import pytest

from tests.conformance.panel import PANEL, hold


@pytest.fixture(scope="session")
def panel_in(request):
    """The panel in the backend named, made once."""
    held = {}

    def get(backend):
        if backend not in held:
            held[backend] = hold(PANEL, backend, request)
        return held[backend]

    return get
