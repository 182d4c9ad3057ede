"""Optical character recognition with the Tesseract executable."""

import os
import shutil
import subprocess
from io import BytesIO

import numpy as np
from PIL import Image

from layoutsynth.core.corpus import Word
from layoutsynth.errors import InputError

DEFAULT_LANGUAGE = "eng"
MIN_LONG_SIDE_PIXELS = 2000  # Tesseract misses letters that are less than 20 pixels high
SPARSE_TEXT_SEGMENTATION_MODE = "11"
TSV_BOX_COLUMNS = slice(6, 10)
TSV_TEXT_COLUMN = 11


def check_language(language: str) -> None:
    """Reject unknown parts of a `language` such as `eng+fra`, which Tesseract ignores if one is known."""
    executable = shutil.which("tesseract")
    if not executable or language == DEFAULT_LANGUAGE:  # pages with a text layer need neither
        return
    process = subprocess.run([executable, "--list-langs"], capture_output=True, text=True, errors="replace")
    _header, *installed_names = process.stdout.strip().split("\n")
    for name in language.split("+"):
        if name.removeprefix("~") not in installed_names:
            raise InputError(
                f"Tesseract has no language {name!r}; the installed ones are {', '.join(installed_names)}"
            )


def compute_ocr_size(page_size: np.ndarray) -> tuple[int, int]:
    """Return `page_size`, upscaled if its long side is below `MIN_LONG_SIDE_PIXELS`."""
    scale = max(1, MIN_LONG_SIDE_PIXELS / page_size.max())
    width, height = np.ceil(page_size * scale).astype(int).tolist()
    return width, height


def recognize_words(pixels: np.ndarray, page_size: np.ndarray, language: str, page_name: str) -> list[Word]:
    """Return the words in `pixels`, with boxes scaled to `page_size`."""
    if pixels.min() == pixels.max():
        return []
    image_height, image_width = pixels.shape[:2]
    x_scale, y_scale = (page_size / (image_width, image_height)).tolist()
    _header, *rows = _run_tesseract(pixels, language, page_name).split("\n")
    words = []
    for row in rows:
        cells = row.split("\t", TSV_TEXT_COLUMN)
        if len(cells) > TSV_TEXT_COLUMN and (text := cells[TSV_TEXT_COLUMN].strip()):
            x, y, width, height = map(int, cells[TSV_BOX_COLUMNS])
            words.append((text, x * x_scale, y * y_scale, (x + width) * x_scale, (y + height) * y_scale))
    return words


def _run_tesseract(pixels: np.ndarray, language: str, page_name: str) -> str:
    """Return the TSV output of Tesseract."""
    executable = shutil.which("tesseract")
    if not executable:
        raise InputError(
            f"{page_name} has no text layer, and Tesseract is not installed: `apt install tesseract-ocr`, "
            "`brew install tesseract` or `conda install -c conda-forge tesseract`. Or provide a word file"
        )
    buffer = BytesIO()
    Image.fromarray(pixels).convert("L").save(buffer, "PPM")
    options = ["-l", language, "--psm", SPARSE_TEXT_SEGMENTATION_MODE, "-c", "tessedit_create_tsv=1"]
    process = subprocess.run(
        [executable, "stdin", "stdout", *options],
        input=buffer.getvalue(),
        capture_output=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # parallelism over pages is faster
    )
    if process.returncode:
        raise InputError(
            f"Tesseract failed on {page_name}: {process.stderr.decode(errors='replace').strip()}"
        )
    return process.stdout.decode(errors="replace")
