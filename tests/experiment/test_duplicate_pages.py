from dataclasses import replace
from functools import partial
from io import BytesIO

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.experiment.duplicate_pages import compute_thumbnails, find_duplicate_pages
from layoutsynth.experiment.page_signatures import compute_page_signatures, match_page_signatures
from layoutsynth.formats.images.decoding import ImageBytes

PAGE_SIZE = (900, 1300)
FONT = ImageFont.load_default(22)
WORDS = ["green", "river", "seven", "lamp", "of", "paper", "a", "winter", "illumination", "music", "the"]


def draw_book_page(seed):
    """Return a page whose lines have the same positions and nearly the same lengths for every seed."""
    rng = np.random.default_rng(seed)
    page = Image.new("L", PAGE_SIZE, "white")
    for top in range(120, 1180, 32):
        line = " ".join(rng.choice(WORDS, 30))[:72]
        ImageDraw.Draw(page).text((90, top), line, "black", FONT)
    return page


def draw_form(seed):
    """Return a page with the same printed text for every seed, and three entries."""
    rng = np.random.default_rng(seed)
    page = draw_book_page(100)
    draw = ImageDraw.Draw(page)
    for top in (312, 600, 888):
        draw.rectangle((300, top - 2, 700, top + 30), "white", "black")
        draw.text((310, top), " ".join(rng.choice(WORDS, 3)), "black", FONT)
    return page


def recompress_page(page):
    page.save(buffer := BytesIO(), "JPEG", quality=40)
    return Image.open(buffer)


def stretch_with_aliasing(page):
    return Image.fromarray(cv2.resize(np.asarray(page), (640, 640)))


def rotate_page(page, degrees, **options):
    return page.rotate(degrees, Image.Resampling.BILINEAR, **options)


UPRIGHT_CHANGES = {
    "resized": lambda page: page.resize((450, 650)),
    "stretched": stretch_with_aliasing,
    "recompressed": recompress_page,
    "darker": lambda page: page.point(lambda level: round(0.9 * level)),
}
ROTATIONS = {
    "rotated with black corners": partial(rotate_page, degrees=2),
    "rotated and expanded": partial(rotate_page, degrees=-4, expand=True, fillcolor="white"),
    "rotated and cropped": lambda page: rotate_page(page, 3).crop((35, 25, 865, 1275)),
    "rotated and stretched": lambda page: stretch_with_aliasing(rotate_page(page, -2.5, expand=True)),
}


def build_corpus(pages):
    layouts = Layouts.concatenate([Layouts.from_pages([([], [])], page.size, ["text"]) for page in pages])
    images = []
    for page in pages:
        page.save(buffer := BytesIO(), "BMP")
        images.append(ImageBytes(buffer.getvalue()))
    return replace(Corpus.from_layouts(layouts), images=images)


def find_duplicates(training, test):
    return find_duplicate_pages(training, test, compute_thumbnails(test)).tolist()


@pytest.fixture(scope="module")
def known_pages():
    return [*map(draw_book_page, range(3)), *map(draw_form, range(6))]


@pytest.fixture(scope="module")
def query_pages(known_pages):
    """Return a known book page and form, followed by a new book page and form."""
    return [known_pages[1], known_pages[-1], draw_book_page(10), draw_form(10)]


@pytest.mark.parametrize("change_name", UPRIGHT_CHANGES | ROTATIONS)
def test_only_copies_are_duplicates(known_pages, query_pages, change_name):
    training = build_corpus(list(map((UPRIGHT_CHANGES | ROTATIONS)[change_name], query_pages)))
    assert find_duplicates(training, build_corpus(known_pages)) == [True, True, False, False]


def test_original_of_rotated_test_page_is_a_duplicate(query_pages):
    test = build_corpus([rotate_page(page, 4, expand=True) for page in query_pages[:2]])
    assert find_duplicates(build_corpus(query_pages), test) == [True, True, False, False]


def test_pages_without_text_are_compared_by_their_shapes():
    pages = [Image.new("L", PAGE_SIZE, "white") for _ in range(3)]
    pages[0].paste(60, (200, 200, 700, 600))
    pages[1].paste(60, (200, 700, 500, 1100))
    assert find_duplicates(build_corpus(pages), build_corpus(pages[:1])) == [True, False, False]


def test_roboflow_copies_are_duplicates_whatever_their_pixels(known_pages):
    test = replace(build_corpus(known_pages[:1]), file_names=[f"test/a_1_jpg.rf.{'0' * 32}.jpg"])
    names = [f"train/a_1_jpg.rf.{'1' * 32}.jpg", f"train/a_2_jpg.rf.{'2' * 32}.jpg"]
    assert find_duplicates(replace(build_corpus(known_pages[1:3]), file_names=names), test) == [True, False]


@pytest.mark.parametrize("change_name", UPRIGHT_CHANGES)
def test_signatures_match_only_copies(known_pages, query_pages, change_name):
    signatures = compute_page_signatures(build_corpus(known_pages))
    assert (signatures.shape, signatures.dtype) == ((len(known_pages), 1024), np.uint8)
    queries = build_corpus(list(map(UPRIGHT_CHANGES[change_name], query_pages)))
    assert match_page_signatures(queries, signatures).tolist() == [True, True, False, False]
    assert not match_page_signatures(queries, signatures[:0]).any()
