"""Resolution of the image names in annotations, restricted to the dataset and image directories."""

import logging
import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from layoutsynth.errors import InputError
from layoutsynth.formats.images.decoding import ImageFile
from layoutsynth.formats.raw_dataset import RawDataset
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.formats.split_names import infer_split

IMAGE_SUFFIXES = {
    ".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2", ".pbm", ".pgm",
    ".ppm", ".avif",
}  # fmt: skip
IMAGE_DIRECTORY_PATTERN = re.compile(
    r"image|img|^(jpe?g|png|tiff?|scan|page|picture)s?$|^(data|default)$", re.IGNORECASE
)
ANNOTATION_DIRECTORY_PATTERN = re.compile(r"annotations?|labels|coco|page|alto|xmls?", re.IGNORECASE)
TRANSKRIBUS_DIRECTORY_PATTERN = re.compile(r"(page|alto)(xml)?([-_ ].*)?", re.IGNORECASE)
SIBLING_IMAGE_DIRECTORY_NAMES = "images", "Images", "img", "imgs", "JPEGImages", "scans"
NONPORTABLE_PATH_PATTERN = re.compile(r"^/|^\w+:/|(^|/)\.\.(/|$)")  # absolute, or with a `..` component
UPLOAD_PREFIX_PATTERN = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio prepends it to file names
MAX_SEARCH_DEPTH = 3

logger = logging.getLogger(__name__)


class DirectoryListing(NamedTuple):
    image_names: set[str]
    subdirectory_names: set[str]
    image_name_by_key: dict[str, str | None]  # keyed by normalized name and stem; None if ambiguous


class ImageMatch(NamedTuple):
    file_name: str  # relative to the search directory
    path: Path


class ImageResolver:
    """Looks up names in directory listings, so that a name cannot refer to a file outside them."""

    def __init__(self, directory: Path, image_directory: Path | None, has_file_per_page: bool) -> None:
        self.directory = directory
        self.image_directory = image_directory
        self.has_file_per_page = has_file_per_page
        # Users may pass the annotation directory of an export, whose images are in a sibling directory.
        is_annotation_directory = _is_annotation_directory(directory.absolute(), has_file_per_page)
        self.root = directory.absolute().parent if is_annotation_directory else directory
        self._allowed_directories = [path.resolve() for path in (self.root, image_directory) if path]
        self._listings: dict[Path, DirectoryListing] = {}
        self._search_directories: dict[tuple[Path, str | None], list[Path]] = {}
        self._has_warned = False

    def attach_images(self, raw: RawDataset, split: str | None, name_prefixes: Mapping[Path, str]) -> None:
        """Set `raw.images`, and remove from `raw.file_names` the directories that do not exist locally.

        `name_prefixes` maps annotation directories to the directories that the file names must include.
        """
        declared_names = raw.file_names
        names = [name.replace("\\", "/").strip().removeprefix("./") for name in declared_names]
        prefixes = [name_prefixes[path.parent] if name_prefixes else "" for path in raw.annotation_files]
        declared_splits = raw.splits or [None] * len(names)
        matches: list[ImageMatch | None] = []
        previous_key = None
        search_directories: list[Path] = []
        for name, prefix, annotation_file, declared_split in zip(
            names, prefixes, raw.annotation_files, declared_splits, strict=True
        ):
            page_split = declared_split or split
            if previous_key != (annotation_file, page_split):
                previous_key = annotation_file, page_split
                if not page_split and not self.has_file_per_page:
                    page_split = infer_split([annotation_file.name])
                search_directories = self.get_search_directories(annotation_file.parent, page_split)
                companion_directory = get_companion_directory(annotation_file)
                if companion_directory.is_dir() and self.is_allowed(companion_directory):
                    search_directories = self._insert_directory(search_directories, companion_directory)
            annotation_stem = annotation_file.stem if self.has_file_per_page else None
            matches.append(self.find_image(_add_prefix(name, prefix), search_directories, annotation_stem))
        if self.has_file_per_page:
            _reject_shared_images(raw.annotation_files, matches)
        _drop_ambiguous_matches(names, matches)
        raw.images = [
            ImageFile(match.path) if match else embedded_image
            for match, embedded_image in zip(matches, raw.embedded_images or [None] * len(names), strict=True)
        ]
        raw.file_names = [
            _add_prefix(match.file_name if match else name, prefix)
            for match, name, prefix in zip(matches, _shorten_nonportable_paths(names), prefixes, strict=True)
        ]
        # A declared name without a suffix is a stem, and completing it is not a repair.
        raw.repairs[RepairKind.FILE_NAMES_REPAIRED] += sum(
            "." in declared_name and _add_prefix(declared_name, prefix) != name
            for declared_name, prefix, name in zip(declared_names, prefixes, raw.file_names, strict=True)
        )

    def find_image(
        self, name: str, search_directories: Sequence[Path], annotation_stem: str | None = None
    ) -> ImageMatch | None:
        """Match the longest existing path suffix of `name`. `annotation_stem` takes precedence over it."""
        if not search_directories:
            return None
        *directory_names, base_name = name.split("/")
        if annotation_stem is None:
            candidates = base_name, UPLOAD_PREFIX_PATTERN.sub("", base_name)
        elif base_name.startswith(f"{annotation_stem}."):
            candidates = base_name, annotation_stem
        else:
            candidates = annotation_stem, base_name
        for candidate in candidates:
            for start in range(len(directory_names) + 1):
                for search_directory in search_directories:
                    if match := self._match_path(search_directory, directory_names[start:], candidate):
                        return match
        return None

    def get_search_directories(self, annotation_directory: Path, split: str | None) -> list[Path]:
        """Return the directories that image names may be relative to, in order of priority."""
        key = annotation_directory, split
        if key not in self._search_directories:
            self._search_directories[key] = self._find_search_directories(annotation_directory, split)
        return self._search_directories[key]

    def list_directory(self, directory: Path) -> DirectoryListing:
        if directory not in self._listings:
            self._listings[directory] = self._scan_directory(directory)
        return self._listings[directory]

    def is_allowed(self, path: Path) -> bool:
        """Return whether `path` resolves to a location inside the dataset or image directory."""
        target = path.resolve()
        if any(target.is_relative_to(directory) for directory in self._allowed_directories):
            return True
        if not self._has_warned and (target.is_file() or IMAGE_DIRECTORY_PATTERN.search(path.name)):
            self._has_warned = True
            directory = target.parent if target.is_file() else target
            logger.warning(
                "%s links outside the dataset directory; to follow it, set `images` to %s", path, directory
            )
        return False

    def _insert_directory(self, search_directories: list[Path], directory: Path) -> list[Path]:
        """Give `directory` priority over all of `search_directories` but the explicit image directory."""
        explicit_directories = [self.image_directory] if self.image_directory else []
        return [*explicit_directories, directory, *search_directories]

    def _find_search_directories(self, annotation_directory: Path, split: str | None) -> list[Path]:
        ancestors = [path for path in annotation_directory.parents if path.is_relative_to(self.directory)]
        starts = [annotation_directory, *ancestors]
        if self.image_directory:
            starts.insert(0, self.image_directory)
        candidates = [path for start in starts for path in self._walk_image_directories(start, split)]
        if self.root != self.directory:
            # Transkribus exports the images into the parent of its `page` directory.
            is_root_searched = TRANSKRIBUS_DIRECTORY_PATTERN.fullmatch(self.directory.absolute().name)
            siblings = self._walk_image_directories(self.root, split)
            candidates += [path for path in siblings if is_root_searched or path != self.root]
        listings = {path: self.list_directory(path) for path in candidates}
        return [
            path for path, listing in listings.items() if listing.image_names or listing.subdirectory_names
        ]

    def _scan_directory(self, directory: Path) -> DirectoryListing:
        listing = DirectoryListing(set(), set(), {})
        if not os.access(directory, os.R_OK | os.X_OK):
            return listing
        for entry in os.scandir(directory):
            stem, dot, extension = entry.name.rpartition(".")
            is_image = (dot + extension).lower() in IMAGE_SUFFIXES and entry.is_file()
            if entry.name.startswith("._") or not (is_image or entry.is_dir()):
                continue
            if entry.is_symlink() and not self.is_allowed(Path(entry.path)):
                continue
            if not is_image:
                listing.subdirectory_names.add(entry.name)
                continue
            listing.image_names.add(entry.name)
            for key in (normalize_name(entry.name), normalize_name(stem)):
                listing.image_name_by_key[key] = None if key in listing.image_name_by_key else entry.name
        return listing

    def _walk_image_directories(
        self, directory: Path, split: str | None, remaining_depth: int = MAX_SEARCH_DEPTH
    ) -> Iterator[Path]:
        """Yield `directory` and its descendants that are named for images or `split`, but no other split."""
        names = sorted(self.list_directory(directory).subdirectory_names) if remaining_depth else []
        for name in names:
            if split and infer_split([name]) == split:
                yield from self._walk_image_directories(directory / name, split, remaining_depth - 1)
        yield directory
        for name in sorted(names, key=lambda name: name != "images"):
            if IMAGE_DIRECTORY_PATTERN.search(name) and not infer_split([name]):
                yield from self._walk_image_directories(directory / name, split, remaining_depth - 1)

    def _match_path(
        self, directory: Path, subdirectory_names: Sequence[str], base_name: str
    ) -> ImageMatch | None:
        matched_names = []
        for name in subdirectory_names:
            existing_names = self.list_directory(directory).subdirectory_names
            matched_name = name if name in existing_names else unquote(name)
            if matched_name not in existing_names:
                return None
            matched_names.append(matched_name)
            directory = directory / matched_name
        listing = self.list_directory(directory)
        image_name: str | None = base_name
        if base_name not in listing.image_names:
            image_name = listing.image_name_by_key.get(normalize_name(base_name))
        if image_name is None:
            return None
        return ImageMatch("/".join([*matched_names, image_name]), directory / image_name)


def get_companion_directory(annotation_path: Path) -> Path:
    """Return `NAME-images` for `NAME.json`, which holds the images of that file alone."""
    return annotation_path.with_name(f"{Path(annotation_path.name.removesuffix('.gz')).stem}-images")


def normalize_name(name: str) -> str:
    """Remove differences in case (Windows), Unicode form (macOS) and percent-encoding (Label Studio)."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def url_to_file_name(url: str) -> str:
    local_path = url.rpartition("?d=")[2]  # Label Studio's local storage passes the path as a parameter
    return unquote(local_path.partition("?")[0])


def _is_annotation_directory(directory: Path, has_file_per_page: bool) -> bool:
    """Return whether `directory` has only the annotations of a dataset whose root is its parent."""
    if ANNOTATION_DIRECTORY_PATTERN.fullmatch(directory.name):
        return True
    if not has_file_per_page:
        return False
    has_sibling_images = any((directory.parent / name).is_dir() for name in SIBLING_IMAGE_DIRECTORY_NAMES)
    if not has_sibling_images and not TRANSKRIBUS_DIRECTORY_PATTERN.fullmatch(directory.name):
        return False
    return not any(path.suffix.lower() in IMAGE_SUFFIXES for path in directory.rglob("*"))


def _add_prefix(name: str, prefix: str) -> str:
    return name if name.startswith(prefix) else prefix + name


def _reject_shared_images(annotation_files: Sequence[Path], matches: Sequence[ImageMatch | None]) -> None:
    file_by_image: dict[Path, Path] = {}
    for annotation_file, match in zip(annotation_files, matches, strict=True):
        if match and file_by_image.setdefault(match.path, annotation_file) != annotation_file:
            raise InputError(
                f"{file_by_image[match.path]} and {annotation_file} both describe {match.path}; "
                "specify the directory to read, or remove one of them"
            )


def _drop_ambiguous_matches(names: Sequence[str], matches: list[ImageMatch | None]) -> None:
    """Discard inexact matches that share a file, such as `a/1.png` and `b/1.png` with `1.png`."""
    distinct_pairs = {(name, match.path) for name, match in zip(names, matches, strict=True) if match}
    name_counts = Counter(path for _, path in distinct_pairs)
    for index, match in enumerate(matches):
        if match and name_counts[match.path] > 1 and match.file_name != names[index]:
            matches[index] = None


def _shorten_nonportable_paths(names: list[str]) -> list[str]:
    """Remove the directories of paths from another machine, except those that keep the names unique."""
    nonportable_names = {name for name in names if "/" in name and NONPORTABLE_PATH_PATTERN.search(name)}
    short_names = {name: posixpath.basename(name) for name in nonportable_names}
    if len(set(short_names.values())) < len(short_names):
        paths = {
            name: posixpath.normpath("/" + name.replace(":", "").lstrip("/")) for name in nonportable_names
        }
        common_directory = posixpath.commonpath([posixpath.dirname(path) for path in paths.values()])
        short_names = {name: posixpath.relpath(path, common_directory) for name, path in paths.items()}
    return [short_names.get(name, name) for name in names]
