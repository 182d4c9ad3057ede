"""Reading of images, image directories and PDF files as pages without boxes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from layoutsynth.core.corpus import Corpus, PageImage
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.formats.file_access import translate_read_errors
from layoutsynth.formats.images.decoding import ImageFile, ImageFrame
from layoutsynth.formats.images.resolver import IMAGE_SUFFIXES
from layoutsynth.formats.split_names import is_dataset_directory
from layoutsynth.storage.output_metadata import IGNORED_FILE_NAMES

INPUT_SUFFIXES = {*IMAGE_SUFFIXES, ".pdf"}
MAX_PATHS_IN_ORIGIN = 3


@dataclass(frozen=True, kw_only=True)
class UnlabeledPage:
    file_name: str
    image: PageImage
    size: tuple[int, int]
    document: str | None = None


def _raise_error(error: InputError) -> None:
    raise error


def read_unlabelled(
    paths: str | Path | Sequence[str | Path],
    *,
    on_error: Callable[[InputError], object] = _raise_error,
    on_skip: Callable[[Path], object] = lambda path: None,
) -> Corpus:
    """Return the pages in `paths`, named relative to their common directory.

    The first page of `a.pdf` is named `a.pdf-0001.png`, and likewise for a TIFF with several pages.

    Args:
        paths: One or more images, PDFs or directories of them.
        on_error: Receives the error of each path that cannot be read. If it returns, the path is omitted.
        on_skip: Receives each file in a directory whose suffix is neither an image's nor `.pdf`.
    """
    paths = [paths] if isinstance(paths, str | Path) else paths
    if not paths:
        raise InputError("paths is empty; expected images, PDFs or directories")
    # Unlike `Path.resolve`, `abspath` keeps the name of a symbolic link.
    input_paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    file_paths: list[Path] = []
    for path in input_paths:
        try:
            file_paths += _list_input_files(path, on_error, on_skip)
        except InputError as error:
            on_error(error)
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in input_paths])
    pages: list[UnlabeledPage] = []
    for path in dict.fromkeys(file_paths):
        name = os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")
        read_pages = _read_pdf_pages if path.suffix.lower() == ".pdf" else _read_image_pages
        try:
            pages += read_pages(path, name)
        except InputError as error:
            on_error(error)
    return build_unlabelled_corpus(pages, ", ".join(map(str, paths[:MAX_PATHS_IN_ORIGIN])))


def build_unlabelled_corpus(pages: Sequence[UnlabeledPage], origin: str) -> Corpus:
    return Corpus(
        layouts=Layouts.from_pages([((), ())] * len(pages), [page.size for page in pages], classes=()),
        file_names=tuple(page.file_name for page in pages),
        documents=tuple(page.document for page in pages),
        images=tuple(page.image for page in pages),
        origin=origin,
    )


def _list_input_files(
    path: Path, on_error: Callable[[InputError], object], on_skip: Callable[[Path], object]
) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return [path]

    def report_directory(error: OSError) -> None:
        on_error(InputError(f"{error.filename} cannot be read: {error.strerror}"))

    file_paths = []
    for directory, subdirectory_names, file_names in path.walk(on_error=report_directory):
        subdirectory_names[:] = [
            name for name in subdirectory_names if is_dataset_directory(directory / name)
        ]
        visible_names = (name for name in file_names if name[0] != "." and name not in IGNORED_FILE_NAMES)
        for file_path in (directory / name for name in sorted(visible_names)):
            if file_path.suffix.lower() in INPUT_SUFFIXES and file_path.is_file():
                file_paths.append(file_path)
            else:
                on_skip(file_path)
    if not file_paths:
        raise InputError(f"{path} contains no images or PDF files")
    return sorted(file_paths)


def _read_image_pages(path: Path, name: str) -> list[UnlabeledPage]:
    frames = [ImageFrame(path, index) for index in ImageFrame(path).list_page_frames()]
    if len(frames) > 1:
        return _number_pages(name, frames, [frame.read_header().size for frame in frames])
    image = ImageFile(path)
    return [UnlabeledPage(file_name=name, image=image, size=image.read_header().size)]


def _read_pdf_pages(path: Path, name: str) -> list[UnlabeledPage]:
    from layoutsynth.formats.images.pdf import PdfPage, read_page_sizes  # loads PDFium

    with translate_read_errors(path):
        sizes = read_page_sizes(path)
    return _number_pages(name, [PdfPage(path, index) for index in range(len(sizes))], sizes)


def _number_pages(
    document: str, images: Sequence[PageImage], sizes: Sequence[tuple[int, int]]
) -> list[UnlabeledPage]:
    return [
        UnlabeledPage(file_name=f"{document}-{number:04}.png", image=image, size=size, document=document)
        for number, (image, size) in enumerate(zip(images, sizes, strict=True), 1)
    ]
