import json
import re

import numpy as np
import pytest
from PIL import Image

from layoutsynth.core.corpus import Corpus
from layoutsynth.formats import write_dataset
from layoutsynth.metrics.gate.corruptions import jitter_edges, shrink_layouts
from tests.support.layouts import generate_articles


@pytest.fixture(scope="module")
def layout_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("score")
    tiny = generate_articles(4, 3)
    for _ in range(6):
        tiny = shrink_layouts(tiny, None)
    layouts_by_name = {
        "real": generate_articles(40, 0),
        "good": generate_articles(20, 1),
        "bad": jitter_edges(generate_articles(20, 2), np.random.default_rng(0)),
        "tiny": tiny,
        "three": generate_articles(3, 4),
    }
    for name, layouts in layouts_by_name.items():
        (directory / name).mkdir()
        write_dataset(Corpus.from_layouts(layouts), directory / name, "coco")
    return {name: directory / name / "annotations.json" for name in layouts_by_name}


def test_json_has_the_documented_keys(cli, layout_paths):
    result = cli(
        "score",
        "--layouts",
        layout_paths["good"],
        "--real",
        layout_paths["real"],
        "--train",
        layout_paths["real"],
        "--json",
    )
    score = json.loads(result.out)
    assert (result.status, score["passed"]) == (0, True)
    names = "doc_emd doc_emd_geometry doc_emd_penalty docsim wasserstein overlap coverage alignment auc"
    for name in names.split():
        assert {type(score["metrics"][name][key]) for key in ("value", "real")} == {float}, name
    assert score["metrics"]["doc_emd"]["limit"] > score["metrics"]["doc_emd"]["real"]
    assert "limit" not in score["metrics"]["auc"]
    assert score["doc_emd_by_class"].keys() == {"text", "title", "figure"}


def test_gate_failure_exits_3_with_reasons_and_worst_pages(cli, layout_paths, tmp_path):
    result = cli(
        "score",
        "--layouts",
        layout_paths["bad"],
        "--real",
        layout_paths["real"],
        "--worst",
        tmp_path / "worst.png",
    )
    assert result.status == 3
    assert result.out.splitlines()[1].startswith("doc_emd ")
    assert "collisions (% of boxes that partly overlap another) is" in result.err
    assert re.search(r"The worst pages: \d+\.jpg \(collisions\), ", result.err)
    with Image.open(tmp_path / "worst.png") as image:
        assert image.width > 1000


def test_multiple_layout_files_share_one_table(cli, layout_paths):
    result = cli(
        "score",
        "--layouts",
        layout_paths["good"],
        "--layouts",
        layout_paths["bad"],
        "--real",
        layout_paths["real"],
    )
    rows = {row[0]: row[1:] for row in map(str.split, result.out.split("\n\n")[0].splitlines())}
    assert result.status == 3
    assert rows["Metric"] == [str(layout_paths["good"]), str(layout_paths["bad"]), "Real"]
    assert rows["gate"] == ["pass", "FAIL"]


def test_exact_doc_emd_has_a_standard_error(cli, layout_paths):
    result = cli(
        "score",
        "--layouts",
        layout_paths["tiny"],
        "--real",
        layout_paths["tiny"],
        "--exact",
        "--intervals",
        "--json",
    )
    exact = json.loads(result.out)["metrics"]["doc_emd_exact"]
    assert exact["value"] == 0
    assert exact["real"] > 0
    assert exact["spread"] > 0


def test_invalid_input_exits_2(cli, layout_paths, tmp_path):
    for arguments, expected_message in [
        (("--real", layout_paths["three"]), "4 or more real pages"),
        (("--real", tmp_path / "absent.json"), "absent.json"),
        (("--real", layout_paths["real"], "--worst", tmp_path / "worst.txt"), "ends in .png"),
    ]:
        result = cli("score", "--layouts", layout_paths["good"], *arguments)
        assert (result.status, result.out) == (2, "")
        assert expected_message in result.err


def test_copies_of_real_pages_exit_3_without_train(cli, layout_paths):
    result = cli("score", "--layouts", layout_paths["real"], "--real", layout_paths["real"])
    assert result.status == 3
    assert "near_copies (% of pages that copy a real or training page) is 100.00" in result.err
