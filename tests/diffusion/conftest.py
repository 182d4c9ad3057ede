import pytest

from layoutsynth.diffusion import Generator


@pytest.fixture(scope="session")
def pretrained_generator():
    return Generator.load()
