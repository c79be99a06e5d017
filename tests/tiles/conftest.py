import pytest

import waypost
from testkit.tile_worlds import Noisy, Vault


def noisy_vault(size=6):
    return Noisy(Vault(size, flicker=0.1, tile=(4, 5), border=(3, 1)), deviation=8)


@pytest.fixture(scope="session")
def vault():
    return noisy_vault


@pytest.fixture(scope="session")
def vault_model():
    return waypost.train(noisy_vault, transitions=5000)
