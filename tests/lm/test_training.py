from dataclasses import replace

import pytest
import torch

from layoutsynth.errors import InputError
from layoutsynth.lm import TrainSettings, evaluate, finetune, pretrain, training
from layoutsynth.lm.data.batch_sampler import WindowBatchSampler
from layoutsynth.lm.pretraining import get_default_learning_rate
from tests.support.word_pages import build_word_corpus, lay_out_words

PRETRAINING_SETTINGS = TrainSettings(step_count=30, learning_rate=1e-3)


@pytest.fixture(scope="module")
def tagged_forms(train_forms):
    return replace(train_forms, tags=[["even", "second tag"], ["odd"]] * (len(train_forms) // 2))


@pytest.fixture(scope="module")
def pretraining_result(tagged_forms):
    return pretrain(tagged_forms, "tiny", PRETRAINING_SETTINGS)


def test_default_pretraining_learning_rate_decreases_with_hidden_size():
    learning_rates = [get_default_learning_rate(hidden_size) for hidden_size in (128, 768, 1024)]
    assert learning_rates == pytest.approx([1e-3, 5e-5, 5e-5])


def test_pretraining_reduces_the_loss(pretraining_result):
    _, history = pretraining_result
    assert history.losses[-1] < 0.8 * history.losses[0]


def test_resumed_pretraining_equals_uninterrupted_pretraining(
    pretraining_result, tagged_forms, tmp_path, monkeypatch
):
    sample_batch = WindowBatchSampler.sample_batch
    step_numbers = []

    def interrupt_once(sampler, step_number, rng):
        step_numbers.append(step_number)
        if len(step_numbers) == 12:
            raise KeyboardInterrupt
        return sample_batch(sampler, step_number, rng)

    monkeypatch.setattr(WindowBatchSampler, "sample_batch", interrupt_once)
    monkeypatch.setattr(training, "CHECKPOINT_INTERVAL_SECONDS", 0)
    checkpoint_path = tmp_path / "checkpoint"
    with pytest.raises(KeyboardInterrupt):
        pretrain(tagged_forms, "tiny", PRETRAINING_SETTINGS, checkpoint_path=checkpoint_path)
    resumed_model, _ = pretrain(tagged_forms, "tiny", PRETRAINING_SETTINGS, checkpoint_path=checkpoint_path)

    assert step_numbers == [*range(12), *range(10, 30)]
    expected_model, _ = pretraining_result
    torch.testing.assert_close(resumed_model.state_dict(), expected_model.state_dict(), rtol=0, atol=0)


def test_pretrained_model_cannot_be_evaluated(pretraining_result, held_out_forms):
    model, _ = pretraining_result
    with pytest.raises(InputError, match="only pre-trained"):
        evaluate(model, held_out_forms)


def test_finetuning_starts_from_the_pretrained_embeddings(pretraining_result, tagged_forms, tmp_path):
    pretrained_model, _ = pretraining_result
    pretrained_model.save(tmp_path)
    model, _ = finetune(tagged_forms, tmp_path, TrainSettings(step_count=1, learning_rate=1e-12))
    torch.testing.assert_close(
        model.network.layoutlm.embeddings.state_dict(),
        pretrained_model.network.layoutlm.embeddings.state_dict(),
        rtol=1e-5,
        atol=1e-8,
    )


def test_fields_are_learned_from_values_without_boxes():
    fields_by_page = [
        {"date": f"0{index % 9}/02/17", "total": f"{index + 3}.{index + 13}"} for index in range(24)
    ]
    receipts = [
        lay_out_words(["THE SHOP", f"DATE:{fields['date']}", "TEA 1.00", f"TOTAL {fields['total']}"])
        for fields in fields_by_page
    ]
    fields_by_page[-1]["total"] = "absent"
    corpus = build_word_corpus(*receipts, fields=fields_by_page)
    model, _ = finetune(corpus.take(range(20)), "tiny", TrainSettings(step_count=80))
    scores = evaluate(model, corpus.take(range(20, 24))).to_dict()
    assert scores["task"] == "fields"
    assert scores["f1"] == scores["f1_ignoring_spaces"] == scores["ceiling"] == 7 / 8
    assert scores["f1_where_attainable"] == 1
