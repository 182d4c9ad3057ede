from itertools import combinations

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.formats import read_dataset
from layoutsynth.report.contact_sheet import assign_class_colors, draw_contact_sheet, select_evenly_spaced
from tests.support.format_samples import build_coco_dict, save_images, write_file


def count_pixels(sheet, color):
    return (np.asarray(sheet) == color).all(axis=2).sum()


def test_class_colors_are_distinct_and_independent_of_order():
    names = [f"class {index}" for index in range(40)]
    assert assign_class_colors(names) == assign_class_colors(names[::-1])
    assert len(set(assign_class_colors(names).values())) == 40
    pairs = combinations(assign_class_colors(names[:16]).values(), 2)
    assert min(np.linalg.norm(np.subtract(a, b)) for a, b in pairs) > 45


def test_thumbnail_shows_page_image_and_boxes(tmp_path):
    save_images(tmp_path, ["a.png"])
    corpus = read_dataset(write_file(tmp_path / "x.json", build_coco_dict()))
    sheet_with_image = draw_contact_sheet(corpus, [0])
    sheet_without_image = draw_contact_sheet(corpus, [1])
    colors = assign_class_colors(corpus.layouts.classes)
    assert (
        count_pixels(sheet_with_image, colors["title"])
        > count_pixels(sheet_without_image, colors["title"]) + 300
        > 300
    )
    assert count_pixels(sheet_with_image, (0, 0, 0)) > 5000 > count_pixels(sheet_without_image, (0, 0, 0))


def test_select_evenly_spaced_includes_both_ends():
    assert select_evenly_spaced(100, 4) == [0, 33, 66, 99]
    assert select_evenly_spaced(2, 12) == [0, 1]


def test_sheet_size_is_bounded_for_extreme_pages_and_names():
    layouts = Layouts.from_pages([([], [])] * 2, [(9000, 3), (3, 9000)], ["long\nname " * 50])
    corpus = Corpus.from_layouts(layouts)
    assert max(draw_contact_sheet(corpus).size) < 800
    assert draw_contact_sheet(corpus.take([])).height < 100


def test_legend_font_has_accented_greek_and_cyrillic_glyphs():
    def draw_legend(name):
        return draw_contact_sheet(Corpus.from_layouts(Layouts.from_pages([], (9, 9), [name]))).tobytes()

    assert len(set(map(draw_legend, "ÜŁЖЯΩΣ"))) == 6
