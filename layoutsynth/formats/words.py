"""Words for unlabeled pages. Each page gets one full-page region that contains all of its words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import loky
import numpy as np

from layoutsynth.core.corpus import NON_ENTITY_CLASS, Corpus, Word
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.formats.images.ocr import DEFAULT_LANGUAGE, check_language, compute_ocr_size, recognize_words
from layoutsynth.formats.parsing import convert_to_schema, parse_json, read_json_bytes
from layoutsynth.formats.reader import read_dataset
from layoutsynth.runtime.executors import ThreadPool
from layoutsynth.runtime.progress import create_progress_bar


def with_found_words(pages: Corpus, language: str = DEFAULT_LANGUAGE, always_ocr: bool = False) -> Corpus:
    """Return `pages` with words from the PDF text layer if there is one, and otherwise from Tesseract."""
    from layoutsynth.formats.images.pdf import PdfPage  # loads PDFium

    check_language(language)

    def extract_words(page_index: int) -> list[Word]:
        image = pages.images[page_index]
        size = pages.layouts.sizes[page_index]
        assert image
        if isinstance(image, PdfPage) and not always_ocr:
            embedded_words = image.extract_words(tuple(size.tolist()))
            if embedded_words:
                return embedded_words
        return recognize_words(
            image.load(compute_ocr_size(size)), size, language, pages.file_names[page_index]
        )

    words_by_page = []
    with (
        create_progress_bar("Extracting words", len(pages), "pages") as progress_bar,
        ThreadPool(loky.cpu_count()) as executor,
    ):
        for words in executor.map(extract_words, range(len(pages))):
            words_by_page.append(words)
            progress_bar.update()
    return _attach_words(pages, words_by_page)


def load_words(pages: Corpus, path: Path) -> Corpus:
    """Return `pages` with words from `path`: a JSON list for one page, or a dataset with the same names."""
    data = read_json_bytes(path, Counter()) if path.is_file() else b""
    if not data.lstrip().startswith(b"["):
        return _attach_words(pages, _read_dataset_words(pages, path))
    if len(pages) > 1:
        raise InputError(f"{path} contains the words of one page, but there are {len(pages)} pages; use COCO")
    words = convert_to_schema(parse_json(data, path), list[Word], path, "a list of [text, x0, y0, x1, y1]")
    return _attach_words(pages, [words])


def _read_dataset_words(pages: Corpus, path: Path) -> list[list[Word]]:
    source = read_dataset(path, split="all")
    if source.words is None:
        raise InputError(f"{path} has no `words` in its annotations")
    indices_by_name = defaultdict(list)
    indices_by_stem = defaultdict(list)
    for index, name in enumerate(source.file_names):
        indices_by_name[name].append(index)
        indices_by_stem[PurePosixPath(name).stem].append(index)
    words_by_page = []
    for name, size in zip(pages.file_names, pages.layouts.sizes, strict=True):
        matches = indices_by_name[name] or indices_by_stem[PurePosixPath(name).stem]
        if len(matches) != 1:
            raise InputError(f"{path} has {len(matches)} pages named like {name}; expected one")
        x_scale, y_scale = (size / source.layouts.sizes[matches[0]]).tolist()
        words_by_region = source.words[source.layouts.get_box_slice(matches[0])]
        words = [word for region_words in words_by_region for word in region_words or ()]
        words_by_page.append(
            [(text, x0 * x_scale, y0 * y_scale, x1 * x_scale, y1 * y_scale) for text, x0, y0, x1, y1 in words]
        )
    return words_by_page


def _attach_words(pages: Corpus, words_by_page: Sequence[list[Word]]) -> Corpus:
    sizes = pages.layouts.sizes
    full_page_regions = [([0, 0, width, height], [0]) for width, height in sizes]
    layouts = Layouts.from_pages(full_page_regions, sizes, [NON_ENTITY_CLASS])
    return replace(pages, layouts=layouts, words=np.fromiter(words_by_page, object, len(words_by_page)))
