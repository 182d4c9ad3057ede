"""Datasets and models that the tests share. No test may modify them."""

import pytest

from layoutsynth.cli.main import main
from tests.support.striped_pages import write_striped_dataset


@pytest.fixture(scope="session")
def dataset_directory(tmp_path_factory):
    return write_striped_dataset(tmp_path_factory.mktemp("dataset"), 8)


@pytest.fixture(scope="session")
def generator_directory(dataset_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("generator")
    assert (
        main(["fit", str(dataset_directory), "--from", "publaynet", "--steps", "2", "--out", str(directory)])
        == 0
    )
    return directory
