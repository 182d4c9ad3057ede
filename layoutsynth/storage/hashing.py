"""Content hashes, which serve as cache keys."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from layoutsynth.core.corpus import PAGE_FIELDS, Corpus
from layoutsynth.runtime.progress import create_progress_bar

_corpus_hashes: WeakKeyDictionary[Corpus, str] = WeakKeyDictionary()


def compute_hash(*parts: Any) -> str:
    """Return the SHA-256 of arrays, bytes and scalars, and of mappings, sequences and dataclasses of them."""
    digest = hashlib.sha256()
    _update_digest(digest, parts)
    return digest.hexdigest()


def hash_corpus(corpus: Corpus) -> str:
    """Return a hash of the labels, names, words and images. It does not depend on their paths."""
    if corpus not in _corpus_hashes:
        _corpus_hashes[corpus] = _compute_corpus_hash(corpus)
    return _corpus_hashes[corpus]


def _compute_corpus_hash(corpus: Corpus) -> str:
    image_hashes = []
    with create_progress_bar("Hashing images", len(corpus), "pages") as progress_bar:
        for image in corpus.images:
            image_hashes.append(compute_hash(image and image.read_content()))
            progress_bar.update()
    words = None if corpus.words is None else corpus.words.tolist()
    names = ascii([list(corpus.file_names), list(corpus.documents)])  # file names may be invalid Unicode
    encoded = msgspec.msgpack.encode([names, words, image_hashes], enc_hook=float)
    page_fields = [values for name in PAGE_FIELDS if (values := getattr(corpus, name))]
    return compute_hash(corpus.layouts, corpus.crowd, encoded, *page_fields)


def _update_digest(digest: Any, part: Any) -> None:
    if isinstance(part, np.ndarray):
        _update_digest(digest, (part.dtype.str, part.shape))
        digest.update(np.ascontiguousarray(part).data)
    elif isinstance(part, bytes):
        digest.update(hashlib.sha256(part).digest())
    elif is_dataclass(part):
        _update_digest(digest, {field.name: getattr(part, field.name) for field in fields(part)})
    elif isinstance(part, Mapping):
        _update_digest(digest, sorted(part.items()))
    elif isinstance(part, list | tuple):
        digest.update(b"%d[" % len(part))
        for item in part:
            _update_digest(digest, item)
    else:
        digest.update(f"{part!a},".encode())
