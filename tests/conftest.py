"""Fixtures that several test files share."""

import pytest
import torch

from evobj.inference.model import Model
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def chair_library():
    return Library.load("chair")


@pytest.fixture(scope="session")
def chair_model():
    return Model.open("chair")


@pytest.fixture(scope="session")
def furnished(chair_library):
    """Simulated rooms that hold at least three well-seen chairs each."""
    rooms = (make_room(chair_library, (77, seed), scanner="tripod", size=(4, 5)) for seed in range(100))
    good = (room for room in rooms if sum((room.instance == k).sum() > 400 for k in range(len(room.shapes))) >= 3)
    return [next(good) for _ in range(4)]


@pytest.fixture
def threads():
    """Set torch's thread count for one test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
