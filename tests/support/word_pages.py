"""Pages that consist of words only."""

from dataclasses import replace

import numpy as np

from layoutsynth.core.corpus import NON_ENTITY_CLASS, Corpus
from layoutsynth.core.layouts import Layouts

PAGE_SIZE = 1000, 1000
CHARACTER_WIDTH = 12
WORD_HEIGHT = 20
LINE_PITCH = 24


def lay_out_words(lines, left=50, top=50):
    """Return the words of `lines` with the boxes that a monospaced font gives them."""
    words = []
    for line_index, line in enumerate(lines):
        x = left
        y = top + LINE_PITCH * line_index
        for text in line.split():
            width = CHARACTER_WIDTH * len(text)
            words.append((text, x, y, x + width, y + WORD_HEIGHT))
            x += width + CHARACTER_WIDTH
    return words


def build_word_corpus(*word_lists, **corpus_fields):
    """Return a corpus with one page for each list of words, and no entities."""
    page_count = len(word_lists)
    layouts = Layouts.from_pages([([0, 0, *PAGE_SIZE], [0])] * page_count, PAGE_SIZE, [NON_ENTITY_CLASS])
    words = np.fromiter(word_lists, object, page_count)
    return replace(Corpus.from_layouts(layouts), words=words, **corpus_fields)
