import json
from dataclasses import replace
from datetime import datetime

import msgspec
import pytest

from layoutsynth.formats import read_dataset
from layoutsynth.metrics import score
from layoutsynth.report import detector_report, pretraining_report
from layoutsynth.report.blocks import to_markdown
from layoutsynth.report.results import (
    ComparisonResults,
    GateResult,
    PageCounts,
    PretrainingResults,
    ReportFigures,
)
from tests.support.json_keys import find_missing_keys
from tests.support.layouts import generate_articles
from tests.support.report_results import IMPROVEMENT, INSIGNIFICANT, REGRESSION, build_comparison_results
from tests.support.striped_pages import write_striped_dataset

MARKUP = "<b>a</b>"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    pages = read_dataset(write_striped_dataset(tmp_path_factory.mktemp("report"), 2, dark_class=MARKUP))
    return replace(pages, file_names=[f'">{MARKUP}.png', "other.png"])


@pytest.fixture(scope="module")
def figures(pages):
    return ReportFigures(
        gate_table=[["Metric"], ["overlap"]],
        generated_layouts=pages.without_images(),
        real_pages=pages,
        synthetic_pages=pages,
        worst_test_pages=pages,
    )


def read_report_json(directory):
    return json.loads((directory / "report.json").read_text())


def build_evaluation(file_order_f1, geometric_order_f1):
    def build_scores(f1):
        return {"f1": f1, "per_class": {"date": {"f1": f1, "support": 3}, "total": {"f1": 0, "support": 0}}}

    return build_scores(file_order_f1) | {"geometry": build_scores(geometric_order_f1)}


def test_comparison_json_has_released_keys_and_decodes(tmp_path, figures):
    results = build_comparison_results(IMPROVEMENT, REGRESSION)
    detector_report.write_report(tmp_path, results, figures)
    report = read_report_json(tmp_path)
    keys_from_flow = ("settings.", "seconds.", "gate.metrics.", "gate.doc_emd_by_class.", "gate.pages.")
    assert [
        key for key in find_missing_keys("report.json", report) if not key.startswith(keys_from_flow)
    ] == []
    assert (report["kind"], report["format_version"], report["recommended"]) == ("comparison", 1, "mixed")
    assert report["pages"] == {"train": 40, "test": 10, "test_documents": 5, "synthetic": 100}
    assert msgspec.convert(report, ComparisonResults) == results
    assert '<p class="verdict">Synthetic pages helped.' in (tmp_path / "report.html").read_text()


def test_html_has_header_scores_flags_and_a_collapsed_gate(tmp_path, figures):
    results = build_comparison_results(IMPROVEMENT)
    results = msgspec.structs.replace(results, settings=results.settings | {"source": [MARKUP, "batch2"]})
    sections = detector_report.write_report(tmp_path, results, figures)
    assert [section.key for section in sections] == [
        "comparison",
        "errors",
        "classes",
        "pages",
        "gate",
        "run",
    ]
    assert "| 0.550 | 80.0% | 57.1% | 0.35 |" in to_markdown(sections[0])
    assert "| text | 5 | 1 | 1 |" in to_markdown(sections[1])
    assert [row[1] for row in sections[2].blocks[0].rows[1:]] == ["10", "9 (too few)"]
    html = (tmp_path / "report.html").read_text()
    created_at = datetime.fromisoformat(read_report_json(tmp_path)["created"])
    assert "Source: &lt;b&gt;a&lt;/b&gt;, batch2" in html and f">{created_at:%Y-%m-%d %H:%M}" in html
    assert '<details><summary><h2 id="gate">The gate passed' in html
    assert ">&lt;b&gt;a&lt;/b&gt;</text>" in html
    assert "<b>" not in html + "".join(map(to_markdown, sections))


def test_stopped_run_reports_warning_and_no_recommendation(tmp_path, figures):
    results = build_comparison_results(INSIGNIFICANT, failures=["overlap is 3."])
    results = msgspec.structs.replace(results, arms={}, differences={}, final=None)
    sections = detector_report.write_report(tmp_path, results, figures)
    assert read_report_json(tmp_path)["recommended"] is None
    assert to_markdown(sections[0]).startswith("> **The generated pages failed the gate: overlap is 3.")
    html = (tmp_path / "report.html").read_text()
    assert '<p class="warning">The generated pages failed' in html and "<details>" not in html
    assert "Likely cause and remedy" in to_markdown(sections[1])


def test_gate_result_preserves_score_json():
    score_json = score(generate_articles(4, seed=1), generate_articles(4, seed=0), metrics=()).to_dict()
    assert msgspec.to_builtins(GateResult.from_dict(score_json)) == score_json


@pytest.mark.parametrize(("difference", "expected_arm"), [(INSIGNIFICANT, "with"), (REGRESSION, "without")])
def test_pretraining_report_has_released_keys_and_mean_scores(tmp_path, pages, difference, expected_arm):
    results = PretrainingResults(
        uses_starter_pages=False,
        settings={"start": "tiny", "tag_regions": True},
        page_counts=PageCounts(train=40, test=10, test_documents=5),
        notes=[],
        differences={"file": difference, "geometry": difference},
        arms={
            "without": [build_evaluation(0.6, 0.4), build_evaluation(0.8, 0.6)],
            "with": [build_evaluation(0.7, 0.5), build_evaluation(0.8, 0.6)],
        },
    )
    sections = pretraining_report.write_report(tmp_path, results, pages, pages)
    report = read_report_json(tmp_path)
    assert list(report) == [
        "kind", "format_version", "created", "summary", "starter", "settings", "pages", "notes", "gains",
        "arms",
    ]  # fmt: skip
    assert report["kind"] == "pretraining"
    [verdict] = report["summary"]
    assert "from 0.500 to 0.550" in verdict
    assert verdict.endswith(f"models/{expected_arm}.")
    assert "| The file's word order | 0.700 | 0.750 |" in to_markdown(sections[0])
    assert sections[1].blocks[0].rows[1:] == [["date", "3", "0.500", "0.550"]]
