"""LayoutLM's accuracy and speed.

    python benchmarks/lm.py accuracy DATA --out MODEL [FINETUNE OPTIONS]
    python benchmarks/lm.py speed DATA --out MODEL
    python benchmarks/lm.py pretraining DATA --out DIR [NAME=VALUE...]

`accuracy` fine-tunes a model, unless it exists, and evaluates it. `speed` compares `predict` with a plain
transformers loop. `pretraining` runs the flow `lm` on 50 training pages, with the given parameters.
"""

import argparse
import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from time import perf_counter

import numpy as np
import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from layoutsynth.formats import read_dataset
from layoutsynth.lm import Model, PagePrediction, WordOrder, evaluate, predict
from layoutsynth.lm.data.pages import normalize_to_grid
from layoutsynth.lm.data.windows import CLS_BOX, NO_WORD, SEP_BOX
from layoutsynth.lm.evaluation import score_entities
from layoutsynth.lm.prediction import decode_entities
from layoutsynth.report.results import PRETRAINING_ARMS
from layoutsynth.report.summary import format_score_difference
from layoutsynth.training.device import create_autocast

BASELINE_WINDOW_TOKENS = 512
BASELINE_OVERLAP_TOKENS = 100


def print_row(*cells):
    print("|", " | ".join(cells), "|")


def print_header(*titles):
    print_row(*titles)
    print_row("---", *["--:"] * (len(titles) - 1))


def measure_accuracy(dataset_path, model_directory, finetune_options):
    if not model_directory.exists():
        command = ["lm", "finetune", dataset_path, "--out", model_directory, *finetune_options]
        subprocess.run([sys.executable, "-m", "layoutsynth", *command], check=True)
    metrics = evaluate(Model.load(model_directory), read_dataset(dataset_path, split="test"))
    geometry_scores = metrics.scores_by_order[WordOrder.GEOMETRY].to_dict()
    print_header("", "File order", "Geometric order")
    for name, value in metrics.scores_by_order[WordOrder.FILE].to_dict().items():
        if isinstance(value, float):
            print_row(name, f"{value:.4f}", f"{geometry_scores[name]:.4f}")


def compute_baseline_log_probabilities(network, tokenizer, page):
    """Return the log probabilities of each word, from one batch of windows padded to the full length."""
    encoding = tokenizer(
        page.texts,
        is_split_into_words=True,
        padding="max_length",
        max_length=BASELINE_WINDOW_TOKENS,
        truncation=True,
        stride=BASELINE_OVERLAP_TOKENS,
        return_overflowing_tokens=True,
        return_tensors="pt",
    )
    token_ids = encoding["input_ids"]
    word_ids = np.array(
        [
            [NO_WORD if word_id is None else word_id for word_id in encoding.word_ids(window_index)]
            for window_index in range(len(token_ids))
        ]
    )
    grid_boxes = np.vstack(
        [normalize_to_grid(page.boxes, page.size), CLS_BOX]
    )  # NO_WORD selects the last row
    boxes = torch.from_numpy(grid_boxes[word_ids])
    boxes[token_ids == tokenizer.sep_token_id] = torch.tensor(SEP_BOX)
    logits = network(token_ids, boxes, encoding["attention_mask"]).logits
    token_rows = logits.float().log_softmax(-1).flatten(0, 1).numpy()
    word_indices, first_tokens = np.unique(word_ids, return_index=True)
    is_word = word_indices != NO_WORD
    word_rows = np.zeros((len(page.texts), token_rows.shape[1]), np.float32)  # some words yield no token
    word_rows[word_indices[is_word]] = token_rows[first_tokens[is_word]]
    return word_rows


def measure_speed(dataset_path, model_directory, _):
    corpus = read_dataset(dataset_path, split="test")
    model = Model.load(model_directory)
    network = AutoModelForTokenClassification.from_pretrained(model_directory)
    tokenizer = AutoTokenizer.from_pretrained(model_directory)
    pages = model.extract_pages(corpus)

    def predict_baseline(precision_context):
        predictions = []
        with torch.inference_mode(), precision_context:
            for page in pages:
                log_probabilities = compute_baseline_log_probabilities(network, tokenizer, page)
                predictions.append(
                    PagePrediction(decode_entities(model, page, WordOrder.FILE, log_probabilities))
                )
        return predictions

    methods = {
        "Plain loop": lambda: predict_baseline(nullcontext()),
        "Plain loop with autocast": lambda: predict_baseline(create_autocast(torch.device("cpu"))),
        "`predict`": lambda: predict(model, corpus, WordOrder.FILE, "cpu"),
    }
    print_header("", "Pages per second", "Speedup", "F1")
    throughputs = []
    for name, run_method in methods.items():
        start_time = perf_counter()
        predictions = run_method()
        throughput = len(pages) / (perf_counter() - start_time)
        throughputs.append(throughput)
        _, scores = score_entities(pages, predictions, WordOrder.FILE, model.metadata.classes)
        print_row(name, f"{throughput:.2f}", f"{throughput / throughputs[0]:.1f}", f"{scores.f1:.4f}")


def measure_pretraining(dataset_path, output_directory, assignments):
    from recipe import write_subset

    from layoutsynth.flows.lm import lm
    from layoutsynth.flows.server import open_prefect_server

    source_directory = output_directory / "pages"
    write_subset(read_dataset(dataset_path), 1, source_directory)
    parameters = {name: json.loads(value) for name, value in (text.split("=") for text in assignments)}
    with open_prefect_server(with_ui=False):
        results = lm(
            source=str(source_directory),
            test=str(dataset_path),
            out=str(output_directory / "run"),
            **parameters,
        )

    def format_arm_means(word_order, score_name):
        cells = []
        for arm in PRETRAINING_ARMS:
            seed_scores = results.arms[arm]
            if word_order == WordOrder.GEOMETRY:
                seed_scores = [scores["geometry"] for scores in seed_scores]
            cells.append(f"{fmean(scores[score_name] for scores in seed_scores):.3f}")
        return cells

    print_header("Order", "F1 without", "F1 with", "Difference", "Word F1 without", "Word F1 with")
    for word_order, difference in results.differences.items():
        print_row(
            word_order,
            *format_arm_means(word_order, "f1"),
            format_score_difference(difference),
            *format_arm_means(word_order, "word_f1"),
        )


PARTS = {"accuracy": measure_accuracy, "speed": measure_speed, "pretraining": measure_pretraining}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    arguments, remaining_arguments = parser.parse_known_args()
    PARTS[arguments.part](arguments.data, arguments.out, remaining_arguments)


if __name__ == "__main__":
    main()
