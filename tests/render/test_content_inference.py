from dataclasses import replace

import cv2
import numpy as np
import pytest

from layoutsynth.core.layouts import Layouts
from layoutsynth.formats import read_dataset
from layoutsynth.render import RenderSettings, render
from layoutsynth.render.dataset import build_page_renderer
from layoutsynth.runtime.executors import SerialExecutor
from tests.render.support import FIGURE, ArrayImage

BOXES_BY_TYPE = {
    "heading": (60, 100, 200, 111),
    "paragraph": (60, 120, 540, 200),
    "equation": (200, 210, 540, 240),
    "table": (60, 260, 540, 400),
    "figure": (120, 420, 480, 640),
    "footnote": (60, 680, 540, 710),
}


def draw_line_plot(page, box):
    x0, y0, x1, y1 = box.round().astype(int).tolist()
    page[y0:y1, x0:x1] = 255
    cv2.polylines(page, [np.array([(x0, y0), (x0, y1), (x1, y1), (x0, y0)])], False, (0, 0, 0), 2)


def typeset_source(pages, classes, directory):
    """Typeset a dataset, and rename its classes to `c0`, `c1` and so on, which imply no content kind."""
    render(Layouts.from_pages(pages, (612, 792), classes), directory)
    source = read_dataset(directory)
    images = [source.load_image(page_index).copy() for page_index in range(len(source))]
    for box_index in np.flatnonzero(source.layouts.labels == classes.index("figure")):
        draw_line_plot(images[source.layouts.box_page_indices[box_index]], source.layouts.boxes[box_index])
    source = replace(source, images=list(map(ArrayImage, images)))
    names = tuple(f"c{label}" for label in range(len(classes)))
    return replace(source, layouts=replace(source.layouts, classes=names))


@pytest.fixture(scope="module")
def typeset_corpus(tmp_path_factory):
    page = list(BOXES_BY_TYPE.values()), range(len(BOXES_BY_TYPE))
    return typeset_source([page] * 9, list(BOXES_BY_TYPE), tmp_path_factory.mktemp("source"))


@pytest.mark.parametrize(
    ("content_kinds", "expected_first_type"), [({}, "heading"), ({"c0": "title"}, "title")]
)
def test_content_kinds_are_inferred_from_crops_unless_set(
    typeset_corpus, tmp_path, content_kinds, expected_first_type
):
    layouts = typeset_corpus.layouts
    settings = RenderSettings(typeset=dict.fromkeys(layouts.classes, 0.5), content_kinds=content_kinds)
    renderer = build_page_renderer(layouts, typeset_corpus, settings, 0, tmp_path, SerialExecutor())
    assert renderer.typeset_resources.kinds_by_label == [expected_first_type, *list(BOXES_BY_TYPE)[1:]]


def test_content_kinds_are_inferred_from_neighbors_and_unknown_text_is_only_cropped(tmp_path):
    expected_types = ["paragraph", "title", "author", "abstract", "figure", "caption", "reference"]
    title_page = (
        [(120, 80, 490, 120), (180, 140, 430, 200), (110, 220, 500, 340), (60, 380, 540, 720)],
        [1, 2, 3, 0],
    )
    figure_page = (
        [(120, 80, 480, 300), (60, 310, 540, 345), (60, 380, 540, 460), (60, 480, 540, 720)],
        [4, 5, 7, 0],
    )
    reference_page = [(60, 80, 540, 380), (60, 400, 540, 720)], [0, 6]
    pages = [title_page, figure_page, reference_page] * 7
    source = typeset_source(pages, [*expected_types, "extra text"], tmp_path / "source")
    settings = RenderSettings(default_typeset_fraction=0.8)
    renderer = build_page_renderer(source.layouts, source, settings, 0, tmp_path / "crops", SerialExecutor())
    assert renderer.typeset_resources.kinds_by_label[:-1] == expected_types
    assert [policy.typeset_fraction for policy in renderer.class_policies] == [0.8] * 7 + [0]


def get_typeset_kinds(source, directory, **settings):
    settings = RenderSettings(default_typeset_fraction=0.8, **settings)
    renderer = build_page_renderer(source.layouts, source, settings, 0, directory, SerialExecutor())
    return [
        choice.kind if policy.typeset_fraction else None
        for choice, policy in zip(renderer.content_choices, renderer.class_policies, strict=True)
    ]


def test_misleading_names_do_not_override_crops(typeset_corpus, tmp_path):
    names = "photograph", "table", "list", "caption", "text", "equation"
    source = replace(typeset_corpus, layouts=replace(typeset_corpus.layouts, classes=names))
    kinds = get_typeset_kinds(source, tmp_path, content_kinds={"text": "crop"})
    assert kinds == ["heading", "paragraph", "equation", "table", None, "footnote"]


def test_only_one_class_is_typeset_as_each_kind(typeset_corpus, tmp_path):
    layouts = typeset_corpus.layouts
    labels = layouts.labels.copy()
    labels[np.flatnonzero(labels == layouts.classes.index("c3"))[::2]] = len(layouts.classes)
    source = replace(
        typeset_corpus, layouts=replace(layouts, labels=labels, classes=(*layouts.classes, "c6"))
    )
    kinds = get_typeset_kinds(source, tmp_path)
    assert {kinds[3], kinds[6]} == {"table", None}


def test_dense_pictures_are_not_typeset_as_figures(create_renderer, source):
    renderer = create_renderer(source.take([0, 2]), default_typeset_fraction=0.8)
    assert renderer.content_choices[FIGURE].rejection == "its pictures are not plots or diagrams"
    assert renderer.class_policies[FIGURE].typeset_fraction == 0
