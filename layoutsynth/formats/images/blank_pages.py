"""Separation of blank pages from unlabeled ones, in exports that list both without boxes."""

import logging

import numpy as np

from layoutsynth.core.corpus import PageImage
from layoutsynth.errors import InputError
from layoutsynth.formats.raw_dataset import RawDataset
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.runtime.progress import create_progress_bar

THUMBNAIL_SIZE = (512, 512)
MIN_INK_CONTRAST = 32  # gray levels from the median, which is the paper
MAX_BLANK_INK_FRACTION = 1e-4  # allows dust, but not a word

logger = logging.getLogger(__name__)


def drop_unlabeled_pages(raw: RawDataset) -> None:
    """Exclude the pages in `raw.unconfirmed_page_indices`, except those whose image is blank."""
    assert raw.images is not None
    if not raw.unconfirmed_page_indices:
        return
    unlabeled_indices = []
    with create_progress_bar("Finding unlabelled pages", len(raw.unconfirmed_page_indices), "pages") as bar:
        for page_index in raw.unconfirmed_page_indices:
            if not _is_blank(raw.images[page_index]):
                unlabeled_indices.append(page_index)
            bar.update()
    if unlabeled_indices:
        raw.drop_pages(unlabeled_indices, RepairKind.UNLABELED_PAGES_DROPPED)
        logger.warning(
            "Skipped %d unlabelled pages, such as %s; to use them, label their regions",
            len(unlabeled_indices),
            raw.file_names[unlabeled_indices[0]],
        )


def _is_blank(image: PageImage | None) -> bool:
    """Return whether `image` has no ink. A missing or corrupt image is not known to be blank."""
    if image is None:
        return False
    try:
        gray_levels = image.load(THUMBNAIL_SIZE).min(axis=2)
    except InputError:
        return False
    is_ink = np.abs(gray_levels - np.median(gray_levels)) > MIN_INK_CONTRAST
    return bool(is_ink.mean() <= MAX_BLANK_INK_FRACTION)
