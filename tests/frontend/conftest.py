import pytest

import smaug as sg


@pytest.fixture
def graph():
    """An open graph on the SMV backend."""
    with sg.Graph("test", "SMV") as graph:
        yield graph
