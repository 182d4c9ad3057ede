import numpy as np

from layoutsynth.render.mosaic.line_detection import detect_lines, extract_lines


def test_skewed_lines_are_separated_without_splitting_glyphs():
    glyphs_per_line = 30
    glyph_width = 9
    glyph_height = 12
    pixels = np.full((64, 400), 255, np.uint8)
    for line_index in range(3):
        for glyph_index in range(glyphs_per_line):
            x = 13 * glyph_index
            y = 4 + 18 * line_index + glyph_index // 4
            pixels[y : y + glyph_height, x : x + glyph_width] = 0
    boundaries = detect_lines((pixels == 0).astype(np.uint8), glyph_height).boundaries
    assert len(boundaries) == 4
    middle_line, _ = extract_lines(pixels, boundaries[1], boundaries[2], glyph_height)
    assert (middle_line == 0).sum() == glyphs_per_line * glyph_width * glyph_height


def test_ascenders_belong_to_the_line_below_them():
    mask = np.zeros((60, 200), np.uint8)
    mask[5:20] = 1
    mask[26:30, ::2] = 1  # the tops of the ascenders
    mask[30:33, ::20] = 1  # their stems
    mask[33:48] = 1
    assert detect_lines(mask, glyph_height=15).boundaries == [0, 23, 60]
