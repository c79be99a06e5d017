import pytest

from waypost.maps.text_maps import parse_text_map
from waypost.methods import prepare
from waypost.run import Run


@pytest.fixture(scope="session")
def learn():
    """Trains options on a text map whose rows are set apart by spaces, or on a world."""

    def train(world, seed=0, run=None, **settings):
        if isinstance(world, str):
            world = parse_text_map(world.replace(" ", "\n"))
        return prepare(world, "options", seed, settings).run(run or Run())

    return train
