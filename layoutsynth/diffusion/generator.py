"""A trained generator: the network, and what sampling needs to know about its training set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from layoutsynth.assets import ASSETS
from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.layout_signatures import match_signatures
from layoutsynth.diffusion.model_format import MODEL_FORMAT, GeneratorMetadata
from layoutsynth.diffusion.modeling.network import LayoutDiffusionModel
from layoutsynth.diffusion.training_set_statistics import TrainingSetStatistics
from layoutsynth.storage.hashing import compute_hash
from layoutsynth.training.model_io import (
    get_weight_arrays,
    load_weights,
    resolve_model_directory,
)

# Part of every cache key of fitting and sampling. Increment it when equal inputs give different results.
ALGORITHM_VERSION = 3
PRETRAINED_GENERATOR_NAME = "publaynet"


@dataclass(frozen=True)
class Generator:
    network: LayoutDiffusionModel
    statistics: TrainingSetStatistics
    training_signatures: np.ndarray  # (P, 9); includes the training pages of the base generator

    @property
    def classes(self) -> tuple[str, ...]:
        return self.network.classes

    def compute_hash(self) -> str:
        """Return a hash of everything that determines the generator's samples."""
        return compute_hash(
            self.classes, self.network.config, get_weight_arrays(self.network), self.statistics
        )

    def match_training_pages(self, layouts: Layouts) -> np.ndarray:
        """Return a mask `(P,)` of the pages in `layouts` that the generator was trained on."""
        return match_signatures(layouts, self.training_signatures)

    @classmethod
    def load(cls, model: str | Path | None = None) -> "Generator":
        """Load the generator in the directory `model`. `None` or `"publaynet"` loads the pretrained one."""
        directory = resolve_model_directory(
            model or PRETRAINED_GENERATOR_NAME, PRETRAINED_GENERATOR_NAME, ASSETS
        )
        metadata, tensors = MODEL_FORMAT.read(directory)
        statistics = TrainingSetStatistics(
            page_sizes=tensors.pop("statistics.page_sizes").numpy(),
            class_counts=tensors.pop("statistics.class_counts").numpy(),
            coverages=tensors.pop("statistics.coverages").numpy(),
            overlaps=tensors.pop("statistics.overlaps").numpy(),
        )
        training_signatures = tensors.pop("training_signatures").numpy()
        network = LayoutDiffusionModel(metadata.classes, metadata.config)
        load_weights(network, tensors, directory)
        return cls(network.eval(), statistics, training_signatures)

    def save(self, directory: Path) -> None:
        """Write the generator into `directory`, with its weights in float16."""
        arrays = {
            "statistics.page_sizes": self.statistics.page_sizes,
            "statistics.class_counts": self.statistics.class_counts,
            "statistics.coverages": self.statistics.coverages,
            "statistics.overlaps": self.statistics.overlaps,
            "training_signatures": self.training_signatures,
        }
        tensors = {name: weight.half() for name, weight in self.network.state_dict().items()}
        tensors |= {name: torch.from_numpy(array) for name, array in arrays.items()}
        MODEL_FORMAT.write(directory, GeneratorMetadata(self.classes, self.network.config), tensors)
