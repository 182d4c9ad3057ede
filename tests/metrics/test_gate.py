import json
from dataclasses import replace

import numpy as np
import pytest

from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.metrics import TIDINESS, Gate, coverage, judge, score
from layoutsynth.metrics.gate.corruptions import jitter_edges, shrink_layouts
from layoutsynth.metrics.gate.reference_set import ReferenceSet
from layoutsynth.metrics.measures import similarity
from tests.support.gate_cases import build_faulty_cases, build_valid_cases
from tests.support.layouts import build_page, generate_articles, generate_magazines

REAL = generate_articles(200, 0)
METRIC_BY_FAULT = {
    "edges jittered by 2%": "misaligned",
    "classes shuffled": "odd_labels",
    "two classes swapped": "odd_labels",
    "pages upside down": "upside_down",
    "ten pages repeated": "repeats",
    "a common class missing": "missing_class",
    "copies of training pages": "near_copies",
    "another dataset's layouts": "doc_emd",
}


@pytest.fixture(scope="module")
def gate():
    return Gate(REAL, REAL)


@pytest.fixture(scope="module")
def magazine_gate():
    real = generate_magazines(200, 0)
    return Gate(real, real)


def get_failed_metrics(result):
    return {name for name, metric in result.metrics.items() if not metric.passed}


@pytest.mark.parametrize(
    ("gate_fixture", "generate", "generate_other"),
    [
        ("gate", generate_articles, generate_magazines),
        ("magazine_gate", generate_magazines, generate_articles),
    ],
)
def test_gate_passes_real_pages_and_detects_each_fault(request, gate_fixture, generate, generate_other):
    gate = request.getfixturevalue(gate_fixture)
    held_out = generate(100, 1)
    for description, layouts in build_valid_cases(held_out).items():
        assert judge(layouts, gate, metrics=()).failures() == [], description
    rng = np.random.default_rng(3)
    faulty_cases = build_faulty_cases(held_out, gate.reference.train, generate_other(100, 2), rng)
    assert faulty_cases.keys() == METRIC_BY_FAULT.keys()
    for fault, layouts in faulty_cases.items():
        assert not judge(layouts, gate, gated=[METRIC_BY_FAULT[fault]], metrics=()).passed, fault


def test_overlap_threshold_adapts_to_real_pages(gate, magazine_gate):
    overlapping = generate_magazines(100, 1)
    assert judge(overlapping, magazine_gate, gated=["overlap"], metrics=()).passed
    assert not judge(overlapping, gate, gated=["overlap"], metrics=()).passed


def test_overlap_far_below_that_of_nested_real_pages_fails(gate):
    nested = replace(
        REAL, boxes=REAL.boxes.repeat(2, axis=0), labels=REAL.labels.repeat(2), offsets=2 * REAL.offsets
    )
    result = score(generate_articles(100, 1), nested, gated=["overlap"], metrics=())
    entry = result.to_dict()["metrics"]["overlap"]
    assert entry["value"] < entry["lower_limit"] < entry["real"] < entry["limit"]
    assert not entry["passed"]
    assert "below the lower threshold" in result.failures()[0]
    assert gate.get_threshold("overlap", 100).lower_value == 0


def test_thresholds_lie_between_real_and_corrupted_values(gate):
    result = judge(generate_articles(100, 1), gate)
    assert result.table()[1][0] == "doc_emd"
    gated = {name: metric for name, metric in result.metrics.items() if metric.threshold is not None}
    assert {"doc_emd", "overlap", "alignment", "near_copies"} <= gated.keys()
    assert "auc" not in gated
    for name in gated.keys() - {"alignment"}:  # its outlier margin is large at 200 pages
        assert gated[name].real_value < gated[name].threshold < gated[name].corrupted_value, name
    assert result.metrics["near_copies"].real_value == 0  # although every real page is a training page
    assert sum(result.doc_emd.geometry_by_class.values()) == result.metrics["doc_emd_geometry"].value


def test_small_coordinate_noise_passes(gate):
    held_out = generate_articles(100, 1)
    noise = np.random.default_rng(0).uniform(-2, 2, held_out.boxes.shape)
    assert judge(replace(held_out, boxes=held_out.boxes + noise), gate, metrics=()).passed


def test_failure_reports_values_and_worst_pages(gate):
    result = judge(Layouts.concatenate([generate_articles(70, 1), REAL.take(range(30))]), gate, metrics=())
    assert result.failures() == [
        "near_copies (% of pages that copy a real or training page) is 30.00, above the threshold of 12.50; "
        "real pages score 0.0000."
    ]
    assert len(result.worst_pages) == 12
    assert min(result.worst_pages) >= 70
    assert set(result.worst_page_metrics) == {"near_copies"}


def test_worst_pages_are_ranked_by_faulty_box_count(gate):
    colliding = [("text", 20 * i, 20 * i, 20 * i + 30, 20 * i + 30) for i in range(5)]
    pages = Layouts.concatenate(
        [build_page(*colliding[:2]), build_page(*colliding, ("text", 200, 200, 250, 250))]
    )
    assert judge(pages, gate, gated=["collisions"], metrics=()).worst_pages == [1, 0]


def test_copies_of_separate_training_set_fail():
    train = generate_articles(50, 4)
    gate = Gate(REAL, train)
    options = {"gated": ["near_copies"], "metrics": ()}
    assert judge(generate_articles(100, 1), gate, **options).passed
    assert not judge(
        Layouts.concatenate([generate_articles(80, 1), train.take(range(20))]), gate, **options
    ).passed


def test_shrunk_layouts_fail(gate):
    shrunk = shrink_layouts(generate_articles(100, 1), None)
    assert {"coverage_gap", "wasserstein_boxes"} <= get_failed_metrics(judge(shrunk, gate, metrics=()))


@pytest.mark.parametrize("train", [None, REAL, generate_articles(50, 4)], ids=["none", "real", "separate"])
def test_copies_of_real_pages_fail_with_any_training_set(train):
    gate = Gate(REAL, train, max_pages=20)  # Most copied pages are outside the reference subsample.
    options = {"gated": ["near_copies"], "metrics": ()}
    result = judge(REAL.take(range(60)), gate, **options)
    assert not result.passed
    assert result.metrics["near_copies"].value == 100
    assert any("Only copies of the real pages" in note for note in result.notes) == (train is None)
    assert judge(generate_articles(60, 1), gate, **options).passed


def test_copies_of_pages_with_few_boxes_fail():
    def generate_pages(seed):
        corners = np.random.default_rng(seed).integers(0, 100, (40, 2))
        return Layouts.concatenate([build_page(("text", x, y, x + 100, y + 100)) for x, y in corners])

    options = {"gated": ["near_copies"], "metrics": ()}
    assert not score(generate_pages(0), generate_pages(0), **options).passed
    assert score(generate_pages(1), generate_pages(0), **options).passed


def test_tidiness_metrics_ignore_class_distribution(gate):
    held_out = generate_articles(100, 1)
    no_titles = held_out.filter_boxes(held_out.labels != 1)
    assert judge(no_titles, gate, gated=TIDINESS, metrics=["doc_emd"]).passed
    assert not judge(
        jitter_edges(held_out, np.random.default_rng(0)), gate, gated=TIDINESS, metrics=()
    ).passed


def test_small_reference_set_passes_real_pages_and_notes_low_power():
    result = score(generate_articles(60, 1), generate_articles(30, 2), metrics=())
    assert result.passed
    assert result.to_dict()["pages"] == {"generated": 60, "real": 30, "judged": 15}
    assert "disjoint halves of 15 pages" in result.notes[0]
    assert "low statistical power" in result.notes[1]
    assert result.table()[0][2] == "At 15 pages"


def test_large_sets_are_subsampled_by_seed(monkeypatch):
    monkeypatch.setattr(similarity, "MAX_MATCHED_BOX_COUNT", 100)
    options = {"max_pages": 20, "gated": TIDINESS, "metrics": ["doc_emd_geometry", "docsim"]}
    first, same_seed, other_seed = (
        score(generate_articles(50, 1), REAL, seed=seed, **options).to_dict() for seed in (1, 1, 2)
    )
    assert first == same_seed
    assert first["metrics"]["docsim"] != other_seed["metrics"]["docsim"]
    assert "20 of the 50 generated" in first["notes"][0]
    assert "20 of the 200 real" in first["notes"][1]
    assert "so many boxes" in first["notes"][2]


def test_jackknife_matches_standard_error_of_mean(gate):
    held_out = generate_articles(100, 1)
    result = judge(held_out, gate, gated=(), metrics=["coverage"], intervals=True).metrics["coverage"]
    assert result.standard_error == pytest.approx(coverage(held_out).std() / 10, rel=0.5)


@pytest.mark.parametrize("documents", [[f"paper {index % 20}" for index in range(200)], None])
def test_split_keeps_documents_or_consecutive_pages_together(documents):
    indexed_pages = replace(REAL, sizes=np.arange(400).reshape(200, 2))  # the width identifies a page
    reference = ReferenceSet(indexed_pages, None, documents=documents, max_page_count=200, seed=0)
    page_indices = reference.layouts.sizes[:, 0] // 2
    groups = page_indices % 20 if documents else page_indices // 10
    first, second = reference.sample_split(100, np.random.default_rng(0))
    assert set(groups[first]).isdisjoint(groups[second])


def test_single_document_is_divided_into_groups():
    reference = ReferenceSet(REAL.take(range(30)), None, documents=["book"] * 30, max_page_count=30, seed=0)
    assert np.bincount(reference.group_indices).tolist() == [10, 10, 10]


EDGE_CASES = {
    "one page": generate_articles(1, 1),
    "no boxes": Layouts.concatenate([build_page()] * 6),
    "empty and dense pages": Layouts.concatenate(
        [
            build_page(),
            build_page(("dot", 5, 5, 5, 5)),
            build_page(*[("text", i % 250, i // 2, 255, 255) for i in range(300)]),
        ]
        * 2
    ),
}


@pytest.mark.parametrize("case_name", EDGE_CASES)
def test_edge_cases_serialize_without_nan(case_name):
    real = Layouts.concatenate([generate_articles(3, 0), build_page()])
    result = score(EDGE_CASES[case_name], real, real, intervals=case_name != "empty and dense pages")
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["metrics"]["doc_emd"]["value"] > 0
    assert {len(row) for row in result.table()} == {7}


@pytest.mark.parametrize(
    ("generated", "real", "options", "expected_message"),
    [
        (REAL, REAL.take(range(3)), {}, "4 or more real pages, but got 3"),
        (REAL.take([]), REAL, {}, "generated pages, but got 0"),
        (REAL, EDGE_CASES["no boxes"], {}, "no boxes"),
        (build_page(*[("a", 0, 0, 1, 1)] * 2001), REAL, {}, "page 1 has 2,001 boxes"),
        (REAL, REAL, {"gated": ["auc"]}, "gated cannot include auc"),
        (REAL, REAL, {"documents": ["one"]}, "documents has 1 entries"),
    ],
)
def test_invalid_input_raises_input_error(generated, real, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        score(generated, real, **options)
