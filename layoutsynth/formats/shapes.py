"""Conversion of the shapes in annotation files to axis-aligned boxes."""

import math
import re

from layoutsynth.core.corpus import Word
from layoutsynth.errors import InputError
from layoutsynth.formats.parsing import parse_floats, polygon_to_box
from layoutsynth.formats.raw_dataset import BoxXYXY


def parse_polygon_box(text: str, location: str) -> BoxXYXY:
    """Return the bounding box of x and y values that are separated by spaces, commas or semicolons."""
    coordinates = parse_floats(re.findall(r"[^\s,;]+", text), location)
    return polygon_to_box(coordinates[::2], coordinates[1::2], location)


def ellipse_to_box(
    center: tuple[float, float], radii: tuple[float, float], radians: float, location: str
) -> BoxXYXY:
    """Return the bounding box of an ellipse that is rotated by `radians` about its center."""
    if not math.isfinite(radians):
        raise InputError(f"{location}: the rotation is NaN or infinity; correct or remove it")
    center_x, center_y = center
    radius_x, radius_y = radii
    half_width = math.hypot(radius_x * math.cos(radians), radius_y * math.sin(radians))
    half_height = math.hypot(radius_x * math.sin(radians), radius_y * math.cos(radians))
    return center_x - half_width, center_y - half_height, center_x + half_width, center_y + half_height


def split_into_words(transcript: str, line_box: BoxXYXY) -> list[Word]:
    """Estimate word boxes from `line_box`, assuming that all characters have the same width."""
    x0, y0, x1, y1 = line_box
    character_width = (x1 - x0) / max(len(transcript), 1)
    return [
        (match[0], x0 + character_width * match.start(), y0, x0 + character_width * match.end(), y1)
        for match in re.finditer(r"\S+", transcript)
    ]
