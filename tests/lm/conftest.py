import pytest

from layoutsynth.formats import read_dataset
from layoutsynth.lm import Model, TrainSettings, finetune
from tests.support.forms import write_forms


@pytest.fixture(scope="session")
def forms_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("forms")
    write_forms(directory / "training_data", 24)
    write_forms(directory / "testing_data", 6, seed=1)
    return directory


@pytest.fixture(scope="session")
def train_forms(forms_directory):
    return read_dataset(forms_directory)


@pytest.fixture(scope="session")
def held_out_forms(forms_directory):
    return read_dataset(forms_directory, split="test")


@pytest.fixture(scope="session")
def tagger_directory(train_forms, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tagger")
    model, _ = finetune(train_forms, "tiny", TrainSettings(step_count=200))
    model.save(directory)
    return directory


@pytest.fixture(scope="session")
def tagger(tagger_directory):
    return Model.load(tagger_directory)


@pytest.fixture(scope="session")
def tokenizer(tagger):
    return tagger.window_tokenizer.tokenizer
