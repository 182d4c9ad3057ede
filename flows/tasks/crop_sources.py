"""The check that a synthetic dataset of the user contains no crops of the test pages."""

from collections import defaultdict
from pathlib import PureWindowsPath

import numpy as np

from layoutsynth.core.boxes import compute_pairwise_iou
from layoutsynth.core.corpus import Corpus, CropSource
from layoutsynth.errors import InputError
from layoutsynth.experiment.page_names import EXTENSION_PATTERN, ROBOFLOW_SUFFIX_PATTERN


def check_crop_sources(arm_name: str, arm: Corpus, train: Corpus, test: Corpus) -> None:
    """Raise `InputError` if a region of `arm` names a test page as its source.

    Dropping that region's page would not suffice: backgrounds and stitched crops do not name their sources.
    """
    train_index = _PageIndex(train)
    test_index = _PageIndex(test)
    for source in dict.fromkeys(filter(None, arm.sources if arm.sources is not None else ())):
        test_similarity = test_index.compute_similarity(source)
        # Splits may share file names. The source is then the page that it resembles more.
        if test_similarity and test_similarity >= train_index.compute_similarity(source):
            raise InputError(
                f"the arm {arm_name!r} has crops of test pages, such as {source.file_name}; render "
                f"{arm.origin} from the training pages only, and set test to pages that it was not made from"
            )


class _PageIndex:
    """Finds pages by name, whatever their directory, extension or Roboflow suffix."""

    def __init__(self, pages: Corpus) -> None:
        self._pages = pages
        self._indices_by_stem = defaultdict(list)
        for page_index, file_name in enumerate(pages.file_names):
            self._indices_by_stem[_get_stem(file_name)].append(page_index)

    def compute_similarity(self, source: CropSource) -> tuple[float, ...]:
        """Return a sort key for the best page with the name of `source`, which is empty if there is none."""
        page_indices = self._indices_by_stem.get(_get_stem(source.file_name), [])
        return max((self._compare_page(page_index, source) for page_index in page_indices), default=())

    def _compare_page(self, page_index: int, source: CropSource) -> tuple[bool, float]:
        layouts = self._pages.layouts
        ious = compute_pairwise_iou(np.array([source.box]), layouts.boxes[layouts.get_box_slice(page_index)])
        return self._pages.file_names[page_index] == source.file_name, float(ious.max(initial=0))


def _get_stem(file_name: str) -> str:
    base_name = PureWindowsPath(file_name).name  # It splits at either kind of slash.
    return EXTENSION_PATTERN.sub("", ROBOFLOW_SUFFIX_PATTERN.sub("", base_name))
