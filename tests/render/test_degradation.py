from dataclasses import replace

import cv2
import numpy as np
import pytest

from layoutsynth.render.degradation import DegradationProfile, backgrounds, degrade_page, pipeline
from layoutsynth.render.degradation.profiles import RECIPES
from layoutsynth.render.image_ops import WHITE, to_grayscale, to_rgb
from tests.render.support import (
    BOX_PADDING,
    PAGE_SIZE,
    PARAGRAPH,
    compute_mask_bounds,
    create_box_mask,
    render_page,
)

BOXES = (60, 60, 540, 72), (60, 300, 540, 500)
LABELS = PARAGRAPH, PARAGRAPH
ROWS_AROUND_BOXES = slice(0, 220), slice(220, 700)
BLANK_ROWS = slice(570, 700)
DISC_BOX = 60, 100, 181, 221
SEEDS = range(12)


@pytest.fixture(scope="module")
def degraded_renderer(create_renderer, source):
    return create_renderer(source.take([0, 2, 4, 6]), degradation_strength=1)


@pytest.fixture
def geometry_only(monkeypatch):
    """Remove every effect that adds ink, so that a threshold finds exactly the regions."""
    recipes = {
        profile: replace(
            recipe,
            ink_effects={},
            paper_effects={},
            capture_effects={},
            sample_background=backgrounds.sample_white_background,
        )
        for profile, recipe in RECIPES.items()
    }
    monkeypatch.setattr(pipeline, "RECIPES", recipes)


def create_disc_page():
    return cv2.circle(np.full((320, 240), WHITE, np.uint8), (120, 160), 60, 0, cv2.FILLED)


def degrade_disc_page(profile, seed, strength=1, boxes=(DISC_BOX,)):
    rng = np.random.default_rng(seed)
    return degrade_page(create_disc_page(), np.array(boxes, float), profile, rng, strength)


@pytest.mark.usefixtures("geometry_only")
@pytest.mark.parametrize("page_index", range(6))
def test_boxes_and_words_match_transformed_ink(degraded_renderer, page_index):
    pixels, annotations = render_page(degraded_renderer, BOXES, LABELS, index=page_index)
    ink = to_grayscale(pixels) < 150
    for annotation, rows in zip(annotations, ROWS_AROUND_BOXES, strict=True):
        region_ink = np.zeros_like(ink)
        region_ink[rows] = ink[rows]
        assert np.abs(compute_mask_bounds(region_ink) - annotation.box).max() <= BOX_PADDING + 2
        word_mask = create_box_mask([word[1:] for word in annotation.words], PAGE_SIZE, margin=1.5)
        assert not (region_ink & ~word_mask).any()


def test_degradation_skews_and_darkens_pages_and_is_off_by_default(
    create_renderer, source, degraded_renderer
):
    default_renderer = create_renderer(source.take([0, 2, 4, 6]))
    clean_pages = [render_page(default_renderer, BOXES, LABELS, index=index) for index in range(4)]
    degraded_pages = [render_page(degraded_renderer, BOXES, LABELS, index=index) for index in range(4)]
    assert all(page.pixels[BLANK_ROWS].min() == WHITE for page in clean_pages)
    assert all(page.pixels[BLANK_ROWS].min() < 252 for page in degraded_pages)

    def compute_mean_first_box_height(pages):
        return np.mean([page.annotations[0].box[3] - page.annotations[0].box[1] for page in pages])

    assert compute_mean_first_box_height(degraded_pages) > compute_mean_first_box_height(clean_pages) + 1


@pytest.mark.usefixtures("geometry_only")
@pytest.mark.parametrize("profile", RECIPES)
def test_box_stays_tight_around_ink_that_does_not_fill_its_corners(profile):
    for seed in SEEDS:
        image, (box,) = degrade_disc_page(profile, seed)
        assert np.abs(compute_mask_bounds(image < 128) - box).max() <= 1


@pytest.mark.parametrize("profile", RECIPES)
def test_ink_stays_visible_and_boxes_stay_inside_the_image(profile):
    for seed in SEEDS:
        image, boxes = degrade_disc_page(profile, seed, boxes=[DISC_BOX, (0, 0, 240, 320)])
        assert image.shape[:2] == (320, 240)
        assert (boxes >= 0).all()
        assert (boxes <= (240, 320, 240, 320)).all()
        x0, y0, x1, y1 = boxes[0].astype(int)
        disc_level = np.median(image[y0:y1, x0:x1])
        assert disc_level < np.median(image[y0 - 30 : y0, x0:x1]) - 40


@pytest.mark.parametrize("profile", RECIPES)
def test_low_strength_is_mild(profile):
    for seed in SEEDS:
        image, (box,) = degrade_disc_page(profile, seed, strength=0.1)
        assert np.abs(box - DISC_BOX).max() < 3
        assert cv2.absdiff(to_rgb(image), to_rgb(create_disc_page())).mean() < 0.07 * WHITE


@pytest.mark.parametrize("profile", RECIPES)
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (200, 150), (150, 200, 3)])
def test_result_depends_only_on_the_seed_and_input_is_unchanged(profile, shape):
    page = np.random.default_rng(0).integers(WHITE + 1, size=shape, dtype=np.uint8)
    page.flags.writeable = False
    for seed in SEEDS:
        first, second = (
            degrade_page(page, np.empty((0, 4)), profile, np.random.default_rng(seed))[0] for _ in range(2)
        )
        assert first.shape[:2] == shape[:2]
        assert np.array_equal(first, second)


def test_clean_profile_changes_nothing():
    image, boxes = degrade_disc_page(DegradationProfile.CLEAN, seed=0)
    assert np.array_equal(image, create_disc_page())
    assert np.array_equal(boxes, [DISC_BOX])
