"""Deployments of `layoutsynth serve`, started in a directory whose modules must not be imported."""

import json
import stat

import httpx
import pytest

from layoutsynth.detect import Detector
from layoutsynth.diffusion import Generator
from layoutsynth.errors import InputError
from layoutsynth.flows.config import SynthConfig
from layoutsynth.flows.manifest import read_manifest
from layoutsynth.formats import read_dataset
from tests.flows.support import MARKUP_CLASS_NAME, read_json


def test_server_requires_a_password_that_is_not_printed(serve_command, server):
    assert httpx.post(f"{server.api_url}/artifacts/filter").status_code == 401
    assert server.password not in serve_command.instructions
    assert f"UI is at {server.api_url.removesuffix('/api')}\n" in serve_command.instructions


def test_database_and_password_are_private(server, shell):
    home = shell.directory / "prefect"
    paths = [*home.glob("prefect.db*"), *home.glob("layoutsynth/password-*[0-9]")]
    assert len(paths) >= 2
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600}


def test_deployments_are_served_with_parameter_descriptions(server):
    deployments = {item["name"]: item for item in server.post("deployments/filter")}
    assert deployments["publaynet"]["parameters"] == {"source": None, "generator": "publaynet"}
    assert deployments["custom"]["parameters"] == {}
    schema = deployments["custom"]["parameter_openapi_schema"]
    assert (
        schema["properties"]["typeset"]["description"] == SynthConfig.list_settings()["typeset"].description
    )


def test_server_disables_analytics_and_other_origins(server):
    assert server.http.get("admin/settings").json()["server"]["analytics_enabled"] is False
    response = httpx.get(f"{server.api_url}/health", headers={"Origin": "https://elsewhere.example"})
    assert "access-control-allow-origin" not in response.headers


def test_run_writes_its_directory(baseline_run):
    report = read_json(baseline_run / "report.json")
    assert report["pages"] == {"train": 40, "test": 10, "test_documents": 5, "synthetic": 10, "final": 50}
    assert {name: (arm["pages"], arm["steps"]) for name, arm in report["arms"].items()} == {
        "real": (40, [2]),
        "synthetic": (10, [2]),
        "mixed": (50, [2]),
    }
    assert len(report["gains"]["mixed"]["by_seed"]) == 2
    assert all((baseline_run / "detectors" / arm / "weights.safetensors").exists() for arm in report["arms"])
    assert "steered_overlap" in report["gate"]["metrics"]
    assert "steered_doc_emd" not in report["gate"]["metrics"]
    assert read_manifest(baseline_run).seeds == {"data": 0, "trainings": [0, 1]}


def test_final_detector_is_retrained_on_all_pages_and_stores_the_threshold(baseline_run, baseline_source):
    report = read_json(baseline_run / "report.json")
    final = report["final"]
    best_arm = max(report["arms"], key=lambda name: report["arms"][name]["map50"])
    assert report["recommended"] == final["arm"] == best_arm
    assert final["low"] <= final["map50"] == report["arms"][best_arm]["map50_by_seed"][0] <= final["high"]
    detector = Detector.load(baseline_run / "detectors" / "final")
    assert detector.metadata.score_threshold == final["score_threshold"]
    with pytest.raises(InputError, match="trained on all 50 pages"):
        detector.find_training_pages(read_dataset(baseline_source))


def test_compare_reproduces_the_report_from_the_test_file_of_the_run(cli, baseline_run, quick_parameters):
    report = read_json(baseline_run / "report.json")
    arguments = quick_parameters["start"], baseline_run, "--test", baseline_run / "test.json"
    result = json.loads(cli("compare", *arguments, "--json").out)
    assert result["pages"] == 10
    assert result["b"]["path"] == str(baseline_run / "detectors" / report["recommended"])
    assert result["b"]["map50"] == pytest.approx(report["final"]["map50"])


def test_verdict_is_in_the_final_state_the_log_and_the_newest_artifact(
    server, baseline_flow_run, baseline_run
):
    [verdict] = [
        text for text in read_json(baseline_run / "report.json")["summary"] if "Use the detector" in text
    ]
    assert verdict in server.wait_for_final_state(baseline_flow_run)["message"]
    logs = server.post("logs/filter", {"logs": {"flow_run_id": {"any_": [baseline_flow_run["id"]]}}})
    assert verdict in [log["message"] for log in logs]
    artifacts = server.list_records("artifacts", baseline_flow_run)
    assert max(artifacts, key=lambda artifact: artifact["created"])["key"] == "comparison"


def test_report_has_the_untuned_detector_and_the_document_grouping(baseline_run):
    report = read_json(baseline_run / "report.json")
    assert report["untuned"]["map50"] > 0.5
    assert any("50 by their document key, into 25" in note for note in report["notes"])


def test_no_stage_sees_the_test_pages(baseline_run, shell):
    test_names = {image["file_name"] for image in read_json(baseline_run / "test.json")["images"]}
    assert len(test_names) == 10
    pages = read_dataset(shell.directory / "pages")
    is_seen = Generator.load(baseline_run / "generator").match_training_pages(pages.layouts)
    assert is_seen.tolist() == [name not in test_names for name in pages.file_names]

    regions = read_json(baseline_run / "synthetic" / "annotations.json")["annotations"]
    cropped_names = {region["source"]["file_name"] for region in regions if "source" in region}
    assert len(cropped_names) > 5 and not test_names & cropped_names
    assert read_json(baseline_run / "report.json")["gate"]["pages"]["real"] == 40


def test_run_reports_its_progress(server, baseline_flow_run):
    assert server.get_completed_progress_titles(baseline_flow_run) == {
        "Fitting",
        "Sampling",
        "Rendering",
        "Training",
    }
    assert server.http.get(f"flow_runs/{baseline_flow_run['id']}").json()["name"] == "pages: baseline"
    task_run_names = {run["name"] for run in server.list_records("task_runs", baseline_flow_run)}
    assert task_run_names >= {"pages: render", "pages: train detectors/mixed", "pages: train seeds/1/real"}
    logs = server.post("logs/filter", {"logs": {"flow_run_id": {"any_": [baseline_flow_run["id"]]}}})
    assert "40 training pages and 10 test pages." in [log["message"] for log in logs]


def test_ui_shows_the_report_with_escaped_class_names(server, baseline_flow_run, browser):
    artifacts = server.get_artifacts_by_key(baseline_flow_run)
    assert artifacts.keys() == {"detectors", "comparison", "errors", "classes", "gate", "pages", "run"}
    expected_texts = {
        "comparison": "Use the detector in",
        "errors": MARKUP_CLASS_NAME,
        "classes": MARKUP_CLASS_NAME,
        "pages": "Real training pages",
    }
    for key, text in expected_texts.items():
        browser.goto(server.format_artifact_url(artifacts[key]))
        browser.get_by_text(text).first.wait_for()
    browser.wait_for_function("document.querySelector('img[alt^=Real]')?.naturalWidth > 0")


def test_html_report_is_self_contained_with_escaped_class_names(baseline_run, browser):
    browser.goto("about:blank")
    browser.blocked_urls.clear()
    browser.goto((baseline_run / "report.html").as_uri())
    assert browser.get_by_role("cell", name=MARKUP_CLASS_NAME, exact=True).count() >= 2
    assert browser.locator("b").count() == 0
    assert browser.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 18
    page = browser.locator("#pages-1-1")
    assert not page.locator("text").first.is_visible()
    page.locator(".open").click()
    assert page.get_by_text(MARKUP_CLASS_NAME).first.is_visible()
    assert browser.blocked_urls == []
