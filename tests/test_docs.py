"""Run the manual's examples in a directory with a small version of each file that they name."""

import doctest
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from layoutsynth.cli.main import main
from layoutsynth.cli.parser import parse_command_line
from layoutsynth.core.corpus import Corpus
from layoutsynth.diffusion import Generator
from layoutsynth.formats import write_coco
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.metrics.registry import METRICS
from layoutsynth.render import render
from layoutsynth.runtime.executors import SerialExecutor
from tests.support.forms import write_forms
from tests.support.layouts import generate_articles

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
LINKING_PAGES = [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("assets/*/README.md"))]
# These arguments are appended to the commands that match, and override the example's own.
FAST_ARGUMENTS = {
    r"(fit|train|lm pretrain|lm finetune) ": "--steps 1",
    r"lm finetune (?!.*--from)": "--from tiny",
    r"sample ": "--steps 2 --redraws 0",
    r"sample -n ": "-n 2",
    r"render ": "--workers 1",
}
# These commands are slow or use the network.
PARSE_ONLY_PATTERN = re.compile(
    r"^(lm run|run|pretrain|export) |hf://|--from facebook/|--out (mixed|classifier)$"
)


def get_page_id(page):
    return str(page.relative_to(ROOT))


def list_examples(language, required_pattern=""):
    examples = [
        pytest.param(block, id=f"{get_page_id(page)}-{index}")
        for page in PAGES
        for index, block in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S))
        if re.search(required_pattern, block, re.M)
    ]
    assert examples, f"the manual has no {language} examples"
    return examples


def list_anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def write_page_datasets(directory):
    layouts = generate_articles(3, seed=0)
    # The examples crop every class that the generator can sample, so the source needs them all.
    classes = Generator.load().classes
    layouts = replace(layouts, classes=classes, labels=np.arange(len(layouts.labels)) % len(classes))
    render(layouts, directory / "synthetic", executor=SerialExecutor())
    shutil.copytree(directory / "synthetic", directory / "my-pages")
    # `evaluate` rejects training pages, so the test pages are other ones.
    test_layouts = replace(generate_articles(1, seed=1), classes=classes)
    render(test_layouts, directory / "held-out", seed=1, executor=SerialExecutor())
    (directory / "held-out/images").rename(directory / "images")
    (directory / "held-out/annotations.json").rename(directory / "test.json")
    for name in ("layouts.json", "partial.json"):
        write_coco(Corpus.from_layouts(layouts.take([0, 1])), directory / name, kind="layouts")


def write_scoring_datasets(directory):
    """Write independent samples of one distribution, which must pass the gate."""
    for seed, name in enumerate(["train", "val", "ours", "theirs"]):
        corpus = Corpus.from_layouts(generate_articles(20, seed))
        write_coco(corpus, directory / f"{name}.json", kind="layouts")


def write_word_datasets(directory):
    write_forms(directory / "forms", 1)
    write_forms(directory / "other-forms", 1, seed=1)
    shutil.copytree(directory / "forms/images", directory / "scans")
    figure = Figure()
    figure.text(0.2, 0.5, "Name: green river")
    for name in ("report.pdf", "sorted/memo/a.pdf", "sorted/form/b.pdf"):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(directory / name)


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manual")
    write_page_datasets(directory)
    write_scoring_datasets(directory)
    write_word_datasets(directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        assert main(shlex.split("train synthetic --steps 1 --resolution 160 --out detector")) == 0
        assert main(shlex.split("lm finetune forms --from tiny --steps 1 --out tagger")) == 0
    shutil.copytree(directory / "detector", directory / "runs/first/detectors/final")
    return directory


@pytest.fixture
def working_directory(example_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "examples"))


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("block", list_examples("sh", "^layoutsynth "))
def test_shell_example_succeeds(block, cli):
    for line in re.findall(r"^layoutsynth (.*)", block.replace("\\\n", ""), re.M):
        arguments = shlex.split(line, comments=True)
        parse_command_line(arguments)  # This raises if the example, as printed, is invalid.
        if PARSE_ONLY_PATTERN.search(line):
            continue
        for pattern, fast_arguments in FAST_ARGUMENTS.items():
            if re.match(pattern, line):
                arguments += fast_arguments.split()
        result = cli(*arguments)
        assert result.status == 0, f"{line}: {result.err}"


@pytest.mark.usefixtures("working_directory")
@pytest.mark.parametrize("block", list_examples("python"))
def test_python_example_succeeds(block):
    code = compile(block, "example", "exec")
    if "docling" not in block:  # Docling is optional, and downloads its own models.
        exec(code, {})


@pytest.mark.parametrize("block", list_examples("pycon"))
def test_interactive_example_prints_the_documented_values(block):
    example = doctest.DocTestParser().get_doctest(block, {}, "example", None, 0)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("page", LINKING_PAGES, ids=get_page_id)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            assert anchor in list_anchors(target), f"{name}#{anchor}"


def test_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in PAGES[1:] if f"({get_page_id(page)})" not in readme] == []


@pytest.mark.parametrize(
    ("page_name", "names"),
    [
        ("data-formats.md", list(RepairKind)),
        ("metrics.md", list(METRICS)),
    ],
)
def test_reference_lists_every_name(page_name, names):
    text = (ROOT / "docs/reference" / page_name).read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []
