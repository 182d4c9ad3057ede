"""Inference of a page's document, and of the image that it was derived from, from its file name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from layoutsynth.core.corpus import Corpus

# A name that covers more of a dataset is that of the dataset, as in `invoice_001` to `invoice_900`.
MAX_DOCUMENT_FRACTION = 0.95

ROBOFLOW_SUFFIX_PATTERN = re.compile(r"\.rf\.[0-9a-z]{16,}(\.\w+)?$", re.IGNORECASE)
EXTENSION_PATTERN = re.compile(r"([._](jpe?g|png|tiff?|bmp|webp|avif|gif|jp2|ppm))+$", re.IGNORECASE)
UPLOAD_PREFIX_PATTERN = re.compile(r"(?!(19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}-")  # Label Studio's; not a date
PAGE_NUMBER_PATTERN = re.compile(
    r"(?P<prefix>.*?)(?P<separator>[\W_]*+((?<![a-z])(page|pg|p)[\W_]*+)?)"
    r"(?<!\d)(?P<number>\d++)([\W_]*+of[\W_]*+\d++)?(?P<suffix>\D*+)",
    re.IGNORECASE,
)
WORD_SEPARATOR_PATTERN = re.compile(r"[\W_]+")
GENERIC_WORD_PATTERN = re.compile(
    r"|p|pg|(page|img|image|jpegimage|scan|photo|picture|doc|document|file|frame|sample|upload)s?|scanned|dsc"
    r"|data|dataset|(train|training|val|valid|validation|test|testing)(20\d\d)?",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class PageName:
    """The parts of a file name, without the extension and the hashes that labelling tools add.

    Attributes:
        roboflow_source: The `NAME` of `NAME.rf.HASH`, which all augmented copies of one image share.
        title: The stem without its page number. It is empty if the stem identifies no document.
        number: The page number, or the position in a sequence.
    """

    directories: tuple[str, ...]
    roboflow_source: str | None
    title: str
    number: int | None


def parse_page_names(file_names: Sequence[str]) -> list[PageName]:
    """Parse `file_names` together, because only the other names show whether a part is a hash or a title."""
    paths = [name.replace("\\", "/").split("/") for name in file_names]
    base_names = _remove_upload_prefixes([ROBOFLOW_SUFFIX_PATTERN.sub("", path[-1]) for path in paths])
    matches = [PAGE_NUMBER_PATTERN.fullmatch(EXTENSION_PATTERN.sub("", name)) for name in base_names]
    prefix_counts = Counter(match["prefix"] for match in matches if match)
    names = []
    for path, base_name, match in zip(paths, base_names, matches, strict=True):
        title = ""
        number = None
        if match and not _is_hash(match, prefix_counts):
            title = _get_title(match)
            number = int(match["number"])
        names.append(
            PageName(
                directories=tuple(part for part in path[:-1] if not _is_generic(part)),
                roboflow_source=base_name if ROBOFLOW_SUFFIX_PATTERN.search(path[-1]) else None,
                title=title,
                number=number,
            )
        )
    return names


def infer_documents(corpus: Corpus) -> list[str | None]:
    """Return each page's document: the given one, else that in its file name, else its directory, or None."""
    names = parse_page_names(corpus.file_names)
    ambiguous_titles = _find_ambiguous_titles(names)
    inferred_documents = []
    for name, tags in zip(names, corpus.get_page_field("tags"), strict=True):
        directory = "/".join(name.directories)
        if tags:  # The directory is a class.
            inferred_documents.append("" if name.title in tags else name.title)
        elif name.title and name.title not in ambiguous_titles:
            inferred_documents.append(name.title)
        else:
            inferred_documents.append(directory or name.title)
    page_counts = Counter(inferred_documents)
    dataset_names = {
        name for name, count in page_counts.items() if count > MAX_DOCUMENT_FRACTION * len(corpus)
    }
    return [
        given or (inferred if inferred and inferred not in dataset_names else None)
        for given, inferred in zip(corpus.documents, inferred_documents, strict=True)
    ]


def _remove_upload_prefixes(base_names: Sequence[str]) -> list[str]:
    """Remove the hash that Label Studio adds to each upload. A prefix that names share is no such hash."""
    prefix_counts = Counter(name.partition("-")[0] for name in set(base_names))
    stripped_names = []
    for name in base_names:
        prefix, _, remainder = name.partition("-")
        is_hash = UPLOAD_PREFIX_PATTERN.match(name) and prefix_counts[prefix] == 1
        stripped_names.append(remainder if is_hash else name)
    return stripped_names


def _is_hash(match: re.Match[str], prefix_counts: Counter[str]) -> bool:
    """Return whether the number continues a prefix that no other name has, unlike in `book0061`."""
    return bool(match["prefix"]) and not match["separator"] and prefix_counts[match["prefix"]] == 1


def _get_title(match: re.Match[str]) -> str:
    title = match["prefix"]
    if not title and match["suffix"].startswith(("_", "-", " ")):  # `0061_book`, but not the folio `0061r`
        title = match["suffix"][1:]
    return "" if _is_generic(title) else title


def _is_generic(name: str) -> bool:
    """Return whether `name` consists of words that identify no document."""
    return all(map(GENERIC_WORD_PATTERN.fullmatch, WORD_SEPARATOR_PATTERN.split(name)))


def _find_ambiguous_titles(names: Sequence[PageName]) -> set[str]:
    """Return the titles whose page numbers recur in several directories, such as `chapter1`."""
    directories_by_page = defaultdict(set)
    for name in names:
        directories_by_page[name.title, name.number].add(name.directories)
    return {title for (title, _), directories in directories_by_page.items() if len(directories) > 1}
