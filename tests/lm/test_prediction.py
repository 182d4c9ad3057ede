import numpy as np
import pytest
import torch
import transformers
from seqeval.metrics import f1_score
from seqeval.scheme import IOBES

from layoutsynth.errors import InputError
from layoutsynth.lm import TrainSettings, WordOrder, evaluate, finetune, predict
from layoutsynth.lm.bioes import build_tag_names
from layoutsynth.lm.data.pages import normalize_to_grid
from layoutsynth.lm.prediction import decode_entities
from tests.support.word_pages import build_word_corpus, lay_out_words


def to_seqeval_tags(entities, word_count):
    tags = ["O"] * word_count
    for label, word_indices in entities:
        prefixes = "S" if len(word_indices) == 1 else f"B{'I' * (len(word_indices) - 2)}E"
        for word_index, prefix in zip(word_indices, prefixes, strict=True):
            tags[word_index] = f"{prefix}-{label}"
    return tags


def list_labeled_spans(entities):
    return [(entity.label, entity.word_indices) for entity in entities]


def test_f1_matches_seqeval(held_out_forms):
    model, _ = finetune(held_out_forms, "tiny", TrainSettings(step_count=4))
    true_tags = []
    predicted_tags = []
    predictions = predict(model, held_out_forms, "file")
    for page, prediction in zip(model.extract_pages(held_out_forms), predictions, strict=True):
        entities = [(name, page.get_entity_words(index)) for index, name in enumerate(page.entity_classes)]
        true_tags.append(to_seqeval_tags(entities, len(page.texts)))
        predicted_tags.append(to_seqeval_tags(list_labeled_spans(prediction.entities), len(page.texts)))
    metrics = evaluate(model, held_out_forms)
    f1 = metrics.to_dict()["f1"]
    assert 0.05 < f1 < 0.95
    assert f1 == pytest.approx(f1_score(true_tags, predicted_tags, mode="strict", scheme=IOBES))
    assert f1 == pytest.approx(f1_score(true_tags, predicted_tags))
    page_weights = np.array([1, 1, 0, 0, 0, 0])
    expected_f1 = f1_score(true_tags[:2], predicted_tags[:2])
    assert metrics.compute_weighted_f1(WordOrder.FILE, page_weights) == pytest.approx(expected_f1)


def test_entity_metrics_have_the_released_json_keys(tagger, held_out_forms):
    scores = evaluate(tagger, held_out_forms).to_dict()
    class_keys = ["f1", "precision", "recall", "support"]
    order_keys = [*class_keys, "word_f1", "ceiling", "per_class"]
    assert list(scores) == ["task", "pages", *order_keys, "geometry"]
    assert list(scores["geometry"]) == order_keys
    assert list(scores["per_class"]["answer"]) == class_keys


def test_transformers_loads_the_model_and_predicts_the_same_entities(
    tagger, tagger_directory, held_out_forms
):
    network = transformers.AutoModelForTokenClassification.from_pretrained(tagger_directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tagger_directory)
    corpus = held_out_forms.take([0])
    [page] = tagger.extract_pages(corpus)
    encoding = tokenizer(page.texts, is_split_into_words=True, return_tensors="pt")
    word_ids = encoding.word_ids()[1:-1]
    token_boxes = normalize_to_grid(page.boxes, page.size)[word_ids].tolist()
    logits = network(**encoding, bbox=torch.tensor([[[0] * 4, *token_boxes, [1000] * 4]])).logits
    _, first_tokens = np.unique(word_ids, return_index=True)
    log_probabilities = logits[0, 1:-1].log_softmax(1).numpy(force=True)[first_tokens]
    expected = decode_entities(tagger, page, WordOrder.FILE, log_probabilities)

    actual = predict(tagger, corpus, "file")[0].entities
    assert len(actual) > 5
    assert list_labeled_spans(actual) == list_labeled_spans(expected)
    assert [entity.score for entity in actual] == pytest.approx(
        [entity.score for entity in expected], abs=0.02
    )
    assert network.config.id2label == dict(enumerate(build_tag_names(tagger.metadata.classes)))


def test_prediction_covers_a_multi_window_page_and_an_empty_page(tagger):
    words = lay_out_words(["Name: green river " * 6] * 39)
    long_page, empty_page = predict(tagger, build_word_corpus(words, []))
    assert max(index for entity in long_page.entities for index in entity.word_indices) > 650
    assert not empty_page.entities


def test_unknown_word_order_is_rejected(tagger, held_out_forms):
    with pytest.raises(InputError, match="word_order must be one of file, geometry, not 'random'"):
        predict(tagger, held_out_forms, "random")
