import json
import shutil

import pytest
import transformers
from PIL import Image

from tests.support.striped_pages import write_striped_dataset

requires_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")


@pytest.fixture
def image_path(forms_directory):
    return forms_directory / "testing_data/images/1-0.png"


@pytest.fixture
def form_regions(forms_directory):
    return json.loads((forms_directory / "testing_data/annotations/1-0.json").read_text())["form"]


@pytest.fixture
def expected_entities(form_regions):
    return [
        (region["label"], " ".join(word["text"] for word in region["words"]), region["box"])
        for region in form_regions
        if region["label"] != "other"
    ]


def test_evaluate_reports_both_word_orders(cli, tagger_directory, forms_directory):
    scores = json.loads(cli("lm", "evaluate", tagger_directory, forms_directory, "--json").out)
    assert scores["pages"] == 6
    assert scores["support"] == 54
    assert set(scores["per_class"]) == {"header", "question", "answer"}
    assert min(scores["f1"], scores["geometry"]["f1"]) > 0.9
    assert "F1 of answer (24)" in cli("lm", "evaluate", tagger_directory, forms_directory).out


def test_evaluate_rejects_disjoint_classes(cli, tagger_directory, forms_directory):
    renames = [f"--rename={name}=x{name}" for name in ("header", "question", "answer")]
    assert (
        "rename the dataset's classes"
        in cli("lm", "evaluate", tagger_directory, forms_directory, *renames).err
    )


def test_words_of_a_dropped_class_remain_on_the_page(cli, tagger_directory, forms_directory):
    scores = json.loads(
        cli("lm", "evaluate", tagger_directory, forms_directory, "--drop", "question", "--json").out
    )
    assert scores["support"] == 30
    assert scores["precision"] < 0.6


def test_further_finetuning_keeps_the_trained_head(cli, tagger_directory, forms_directory, tmp_path):
    result = cli(
        "lm", "finetune", forms_directory, "--from", tagger_directory, "--steps", 1, "--out", tmp_path
    )
    assert result.status == 0
    assert json.loads(cli("lm", "evaluate", tmp_path, forms_directory, "--json").out)["f1"] > 0.9


@pytest.mark.parametrize("words_source", ["list", "dataset"])
def test_predict_accepts_external_words_and_draws_the_entities(
    cli,
    tagger_directory,
    forms_directory,
    image_path,
    form_regions,
    expected_entities,
    tmp_path,
    words_source,
):
    words_path = forms_directory
    if words_source == "list":
        words = [[word["text"], *word["box"]] for region in form_regions for word in region["words"]]
        words_path = tmp_path / "words.json"
        words_path.write_text(json.dumps(words[::-1]))
    result = cli(
        "lm", "predict", tagger_directory, image_path, "--words", words_path, "--draw", tmp_path / "drawings"
    )
    [page] = json.loads(result.out)
    assert list(page) == ["file_name", "width", "height", "entities"]
    assert [
        (entity["label"], entity["text"], entity["box"]) for entity in page["entities"]
    ] == expected_entities
    assert all(0.3 < entity["score"] <= 1 for entity in page["entities"])
    with Image.open(tmp_path / "drawings/1-0.png.jpg") as drawing:
        assert drawing.width > 1000


@requires_tesseract
def test_predict_runs_ocr_on_an_image(cli, tagger_directory, image_path, expected_entities):
    [page] = json.loads(cli("lm", "predict", tagger_directory, image_path).out)
    predictions = {(entity["label"], entity["text"]) for entity in page["entities"]}
    assert len(predictions & {(label, text) for label, text, _ in expected_entities}) >= 7


def test_predict_reports_missing_tesseract(cli, tagger_directory, image_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = cli("lm", "predict", tagger_directory, image_path)
    assert result.status == 2
    assert "apt install tesseract-ocr" in result.err


@requires_tesseract
def test_pages_in_class_directories_are_classified(cli, forms_directory, tmp_path):
    images_directory = forms_directory / "testing_data/images"
    dataset_directory = tmp_path / "pages"
    for class_name in "form", "blank":
        (dataset_directory / class_name).mkdir(parents=True)
    for page_index in range(2):
        shutil.copy(images_directory / f"1-{page_index}.png", dataset_directory / "form")
        Image.new("L", (60, 40), "white").save(dataset_directory / f"blank/{page_index}.tif")
    model_directory = tmp_path / "model"
    words_path = tmp_path / "words.json"
    assert cli("lm", "words", dataset_directory, "--classes", "--out", words_path).status == 0
    assert (
        cli("lm", "finetune", words_path, "--from", "tiny", "--steps", 30, "--out", model_directory).status
        == 0
    )
    assert (
        json.loads(cli("lm", "evaluate", model_directory, dataset_directory, "--json").out)["accuracy"] == 1
    )
    [page] = json.loads(cli("lm", "predict", model_directory, images_directory / "1-5.png").out)
    assert list(page) == ["file_name", "width", "height", "class", "score"]
    assert page["class"] == "form"


@pytest.mark.parametrize("command", ["pretrain", "finetune"])
def test_invalid_input_is_reported_and_nothing_is_written(
    cli, command, forms_directory, tagger_directory, tmp_path
):
    def get_error_message(*arguments):
        result = cli("lm", command, *arguments, "--out", tmp_path / "output")
        assert result.status == 2
        assert not (tmp_path / "output").exists()
        return result.err

    assert "has no `words`" in get_error_message(write_striped_dataset(tmp_path / "data", 2))
    assert "not a model directory" in get_error_message(forms_directory, "--from", tmp_path / "mistyped")
    transformers.GPT2Config().save_pretrained(tmp_path / "gpt")
    assert "expected LayoutLM, BERT or RoBERTa" in get_error_message(
        forms_directory, "--from", tmp_path / "gpt"
    )
    shutil.copytree(
        tagger_directory, tmp_path / "incomplete", ignore=shutil.ignore_patterns("tokenizer*", "vocab*")
    )
    assert "has no tokenizer" in get_error_message(forms_directory, "--from", tmp_path / "incomplete")
