"""PDF pages: rasterization, and extraction of words from the text layer."""

import math
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium
from PIL import Image

from layoutsynth.core.corpus import Word
from layoutsynth.errors import InputError
from layoutsynth.formats.file_access import FileVersion, translate_read_errors
from layoutsynth.formats.limits import check_pixel_count

DPI = 144
POINTS_PER_INCH = 72
SUBPIXELS_PER_PIXEL = 100  # PDFium converts coordinates to integers only
LINE_END_HYPHEN = "\x02"  # PDFium emits it without a following space
WORD_PATTERN = re.compile(rf"[^\s\x00-\x1f]+{LINE_END_HYPHEN}?")
MAX_SCAN_OVERLAY_WORDS = 30  # a scan may have some text, such as a date or the name of the scanner

_pdfium_lock = threading.RLock()  # PDFium is not thread-safe


@dataclass(frozen=True, slots=True)
class PdfPage:
    path: Path
    index: int
    version: FileVersion = field(default_factory=FileVersion, compare=False, repr=False, kw_only=True)

    def load(self, size: tuple[int, int]) -> np.ndarray:
        with self._guard_read(), _open_pdf(self.path) as pdf:
            page = pdf[self.index]
            scale = max(DPI / POINTS_PER_INCH, (size[0] - 1) / page.get_width())
            image = page.render(scale).to_pil()
        return np.array(image.convert("RGB").resize(size, Image.Resampling.BICUBIC))

    def read_content(self) -> bytes:
        with self._guard_read():
            return b"%d%b" % (self.index, self.path.read_bytes())

    def extract_words(self, size: tuple[int, int]) -> list[Word]:
        """Return the words of the text layer and form fields, scaled to `size`. A scan has no words."""
        with self._guard_read(), _open_pdf(self.path) as pdf:
            page = pdf[self.index]
            if page.formenv:
                # Flattening resets boxes that the page inherits from the page tree to US Letter.
                visible_box = page.get_bbox()
                page.set_mediabox(*visible_box)
                page.set_cropbox(*visible_box)
                page.flatten()
                page.close()
                page = pdf[self.index]
            words = _extract_text_layer_words(page, size)
            if len(words) <= MAX_SCAN_OVERLAY_WORDS and _is_scan(page):
                return []
            return words

    @contextmanager
    def _guard_read(self) -> Iterator[None]:
        with translate_read_errors(self.path):
            self.version.check_unchanged(self.path)
            yield
            self.version.check_unchanged(self.path)


def read_page_sizes(path: Path) -> list[tuple[int, int]]:
    """Return the size of each page in pixels at `DPI`."""
    sizes = []
    with _open_pdf(path) as pdf:
        for index in range(len(pdf)):
            width, height = (math.ceil(points * DPI / POINTS_PER_INCH) for points in pdf.get_page_size(index))
            check_pixel_count(width, height, f"page {index + 1} of {path}")
            sizes.append((width, height))
    return sizes


@contextmanager
def _open_pdf(path: Path) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with _pdfium_lock, pypdfium2.PdfDocument(path) as pdf:
            pdf.init_forms()  # otherwise filled form fields are blank
            yield pdf
    except pypdfium2.PdfiumError as error:
        raise InputError(f"{path} cannot be read as a PDF: {error}") from None


def _extract_text_layer_words(page: pypdfium2.PdfPage, size: tuple[int, int]) -> list[Word]:
    width, height = size
    text_page = page.get_textpage()
    converter = pypdfium2.PdfPosConv(
        page, (0, 0, SUBPIXELS_PER_PIXEL * width, SUBPIXELS_PER_PIXEL * height, 0)
    )
    code_points = (pdfium.FPDFText_GetUnicode(text_page, index) for index in range(text_page.count_chars()))
    page_text = "".join(chr(min(code_point, sys.maxunicode)) for code_point in code_points)
    words = []
    for match in WORD_PATTERN.finditer(page_text):
        character_boxes = map(text_page.get_charbox, range(match.start(), match.end()))
        lefts, bottoms, rights, tops = zip(*character_boxes, strict=True)
        corners = converter.to_bitmap(min(lefts), min(bottoms)), converter.to_bitmap(max(rights), max(tops))
        x0, x1 = sorted(x / SUBPIXELS_PER_PIXEL for x, _ in corners)
        y0, y1 = sorted(y / SUBPIXELS_PER_PIXEL for _, y in corners)
        if x0 < width and y0 < height and x1 > 0 and y1 > 0:
            text = _combine_surrogate_pairs(match[0].replace(LINE_END_HYPHEN, "-"))
            words.append((text, x0, y0, x1, y1))
    return words


def _combine_surrogate_pairs(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_scan(page: pypdfium2.PdfPage) -> bool:
    image_bounds = [image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE])]
    image_area = sum((right - left) * (top - bottom) for left, bottom, right, top in image_bounds)
    return image_area > page.get_width() * page.get_height() / 2
