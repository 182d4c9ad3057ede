"""The pages that the previous run in a run directory held out, which the next run holds out again."""

import re
from pathlib import Path

import numpy as np

from layoutsynth.core.corpus import Corpus
from layoutsynth.experiment.page_signatures import compute_page_signatures, match_page_signatures
from layoutsynth.flows import manifest
from layoutsynth.formats import read_dataset
from layoutsynth.formats.datasets.coco.results import get_flattened_stem

TEST_FILE_NAME = "test.json"
COPY_NUMBER_PATTERN = re.compile(r"-\d+$")  # `export_images` appends it to a repeated name.


def find_previous_test_pages(pages: Corpus, seed: int, previous_run: Path) -> list[int]:
    """Return the indices of the `pages` that the run in `previous_run` held out with the same `seed`."""
    test_path = previous_run / TEST_FILE_NAME
    if not test_path.is_file() or not (previous_run / manifest.FILE_NAME).is_file():
        return []
    settings = manifest.read_manifest(previous_run).settings
    if settings["seed"] != seed or settings["folds"] or settings["test"] or not settings["source"]:
        return []
    test = read_dataset(test_path, words=False)
    stems = set(map(get_flattened_stem, test.file_names))
    stems |= {COPY_NUMBER_PATTERN.sub("", stem) for stem in stems}
    candidates = np.flatnonzero([get_flattened_stem(name) in stems for name in pages.file_names])
    if all(test.images):  # Sources may share names, so the pixels decide. Release 0.1.0 stored no images.
        candidates = candidates[match_page_signatures(pages.take(candidates), compute_page_signatures(test))]
    return candidates.tolist()
