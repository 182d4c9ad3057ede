"""Builders of layouts that resemble real ones."""

from itertools import pairwise

import numpy as np

from layoutsynth.core.layouts import Layouts

PAGE_WIDTH = 600
PAGE_SIZE = (PAGE_WIDTH, 800)
ARTICLE_CLASSES = ["text", "title", "figure"]
ARTICLE_CLASS_PROBABILITIES = [0.62, 0.28, 0.1]
ARTICLE_HEIGHT_RANGES = [(40, 130), (10, 14), (140, 170)]  # in pixels, by label
MAGAZINE_CLASSES = ["image", "headline-over-image", "text-over-image", "text"]


def build_page(*boxes, size=(255, 255)):
    """Return one page from `(class, x0, y0, x1, y1)` tuples. By default a pixel is one grid step."""
    classes = list(dict.fromkeys(box[0] for box in boxes))
    labels = [classes.index(box[0]) for box in boxes]
    return Layouts.from_pages([([box[1:] for box in boxes], labels)], size, classes)


def generate_articles(page_count, seed):
    """Return pages with one or two columns of titles, text and figures."""
    rng = np.random.default_rng(seed)
    return Layouts.from_pages([_generate_article(rng) for _ in range(page_count)], PAGE_SIZE, ARTICLE_CLASSES)


def generate_magazines(page_count, seed):
    """Return pages with a large image that contains a headline and a caption, above columns of text."""
    rng = np.random.default_rng(seed)
    pages = [_generate_magazine(rng) for _ in range(page_count)]
    return Layouts.from_pages(pages, PAGE_SIZE, MAGAZINE_CLASSES)


def _generate_article(rng):
    margin = rng.uniform(30, 80)
    if rng.random() < 0.4:
        columns = [(margin, PAGE_WIDTH - margin)]
    else:
        columns = [(margin, 294), (306, PAGE_WIDTH - margin)]
    boxes = []
    labels = []
    for left, column_right in columns:
        top = rng.uniform(50, 90)
        while top < 620:
            label = rng.choice(len(ARTICLE_CLASSES), p=ARTICLE_CLASS_PROBABILITIES)
            height = rng.uniform(*ARTICLE_HEIGHT_RANGES[label])
            right = left + rng.uniform(50, 150) if ARTICLE_CLASSES[label] == "title" else column_right
            boxes.append([left, top, right, top + height])
            labels.append(label)
            top += height + 6
    return boxes, labels


def _generate_magazine(rng):
    left = rng.uniform(10, 90)
    top = rng.uniform(10, 120)
    bottom = rng.uniform(380, 600)
    text_left = left + rng.uniform(20, 90)
    text_top = rng.uniform(top + 20, bottom - 170)
    image = [left, top, PAGE_WIDTH - left, bottom]
    headline = [text_left, text_top, text_left + rng.uniform(200, 320), text_top + rng.uniform(50, 80)]
    caption = [text_left, text_top + 84, text_left + rng.uniform(90, 190), text_top + rng.uniform(100, 130)]
    gutter = 8
    edges = np.linspace(left, PAGE_WIDTH + gutter - left, rng.integers(3, 5))
    columns = [[start, bottom + 10, end - gutter, rng.uniform(690, 780)] for start, end in pairwise(edges)]
    return [image, headline, caption, *columns], [0, 1, 2] + [3] * len(columns)
