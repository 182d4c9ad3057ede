"""Comparison of a class's real crops with the content that would be typeset in their place."""

import math
import random
from dataclasses import replace

import numpy as np

from layoutsynth.render.image_ops import compute_ink_mask
from layoutsynth.render.mosaic.crop_index import CropIndex
from layoutsynth.render.mosaic.features import compute_line_pitch_glyphs
from layoutsynth.render.mosaic.line_detection import detect_lines
from layoutsynth.render.slots import Slot
from layoutsynth.render.typeset.page_style import SourceStyle
from layoutsynth.render.typeset.resources import TypesetResources
from layoutsynth.render.typeset.typesetter import Typesetter

SAMPLE_COUNT = 9
PAGE_ASPECT_RATIO = math.sqrt(2)


def compute_typeset_distance(
    crop_index: CropIndex, source_label: int, kind: str, resources: TypesetResources
) -> float:
    """Typeset `kind` in the boxes of sampled crops, and return how much the result differs from those crops.

    The distance is the larger of two absolute log ratios, each a median over the crops: that of the ink
    fraction, and that of the height of the tallest line. It is infinite if `kind` fits none of the boxes.
    """
    resources = replace(resources, kinds_by_label=[kind])
    row_indices = np.flatnonzero(crop_index.crop_table["label"] == source_label)
    rng = random.Random(0)
    log_ratios = []
    for row_index in row_indices[np.linspace(0, len(row_indices) - 1, SAMPLE_COUNT).astype(int)].tolist():
        row = crop_index.crop_table[row_index]
        crop = crop_index.read_crop(row_index)
        height, width = crop.image.shape[:2]
        slot = Slot(label=0, box=(0, 0, width, height), max_bounds=(0, 0, width, height))
        style = SourceStyle(
            glyph_height=crop.glyph_height,
            line_pitch=crop.glyph_height * compute_line_pitch_glyphs(row["style_features"]),
            has_color=crop_index.has_color,
        )
        page_size = crop.page_width, round(PAGE_ASPECT_RATIO * crop.page_width)
        region = Typesetter(resources, [slot], page_size, style, rng).typeset_region(slot, None)
        if region is None or not (ink_mask := compute_ink_mask(region.pixels)).any():
            continue
        line_height = detect_lines(ink_mask, crop.glyph_height).max_line_height / crop.glyph_height
        ratios = ink_mask.mean() / row["ink_fraction"], line_height / row["max_line_height"]
        log_ratios.append(np.log(ratios))
    return float(np.abs(np.median(log_ratios, axis=0)).max()) if log_ratios else math.inf
