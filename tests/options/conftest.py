import pytest

from waypost.methods import prepare
from waypost.run import Run
from waypost.worlds.text_maps import parse_text_map


@pytest.fixture(scope="session")
def learn():
    """Trains options on a text map whose rows are set apart by spaces, or on a world."""

    def train(world, seed=0, run=None, **settings):
        if isinstance(world, str):
            world = parse_text_map(world.replace(" ", "\n"))
        return prepare(world, "options", seed, settings).run(run or Run())

    return train
