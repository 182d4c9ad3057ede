"""The network's input: one token per box, with its class and four quantized edges."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np
import torch
from torch import Tensor

from layoutsynth.core.layouts import Layouts
from layoutsynth.diffusion.reading_order import compute_reading_order
from layoutsynth.errors import InputError

BIN_COUNT = 256
MAX_BIN = BIN_COUNT - 1
MAX_BOXES_PER_PAGE = 500  # time and memory are quadratic in the box count


class ConditionLevel(IntEnum):
    """The attributes of a box that are fixed before sampling. Each level includes the previous ones."""

    NONE = 0
    CLASS = 1
    SIZE = 2
    BOX = 3


def check_box_counts(layouts: Layouts) -> None:
    if layouts.counts.max(initial=0) > MAX_BOXES_PER_PAGE:
        raise InputError(
            f"page {layouts.counts.argmax() + 1} has {layouts.counts.max()} boxes, and the generator accepts "
            f"at most {MAX_BOXES_PER_PAGE}; drop classes that label single words or lines"
        )


def quantize_boxes(normalized_boxes: np.ndarray) -> np.ndarray:
    """Return the nearest bins `(..., 4)`. Every box keeps a width and a height of at least one bin."""
    bins = np.rint(normalized_boxes * MAX_BIN).astype(np.int64)
    starts = bins[..., :2].clip(0, MAX_BIN - 1)
    ends = bins[..., 2:].clip(starts + 1, MAX_BIN)
    return np.concatenate([starts, ends], axis=-1)


def sort_in_reading_order(layouts: Layouts) -> Layouts:
    bins = quantize_boxes(layouts.normalized_boxes)
    order: list[int] = []
    for page_index in range(len(layouts)):
        box_slice = layouts.get_box_slice(page_index)
        order.extend(box_slice.start + index for index in compute_reading_order(bins[box_slice]))
    return replace(layouts, boxes=layouts.boxes[order], labels=layouts.labels[order])


@dataclass(frozen=True, kw_only=True)
class LayoutBatch:
    """`P` pages padded to `N` boxes, with the condition level of each box."""

    labels: Tensor  # (P, N)
    bins: Tensor  # (P, N, 4)
    attention_mask: Tensor  # (P, N): false for padding
    condition_levels: Tensor  # (P, N): a `ConditionLevel`, which selects the valid part of labels and bins
    log_aspect_ratios: Tensor  # (P,): log(width / height)
    is_ordered: Tensor  # (P,): whether the boxes are in reading order
    is_augmented: Tensor  # (P,): conditioning on this keeps the augmentation out of the samples

    @classmethod
    def from_layouts(cls, layouts: Layouts, condition_levels: np.ndarray) -> Self:
        """Quantize and pad `layouts`, whose boxes have the `condition_levels (B,)`."""
        padded_length = max(layouts.counts.max(), 1)
        attention_mask = np.arange(padded_length) < layouts.counts[:, None]

        def pad_values(box_values: np.ndarray) -> Tensor:
            padded_values = np.zeros(attention_mask.shape + box_values.shape[1:], np.int64)
            padded_values[attention_mask] = box_values
            return torch.from_numpy(padded_values)

        widths, heights = layouts.sizes.T
        return cls(
            labels=pad_values(layouts.labels),
            bins=pad_values(quantize_boxes(layouts.normalized_boxes)),
            attention_mask=torch.from_numpy(attention_mask),
            condition_levels=pad_values(condition_levels),
            log_aspect_ratios=torch.from_numpy(np.log(widths / heights)).float(),
            is_ordered=torch.ones(len(layouts), dtype=torch.bool),
            is_augmented=torch.zeros(len(layouts), dtype=torch.bool),
        )

    @property
    def box_count(self) -> int:
        """The number of boxes on all pages, without padding."""
        return int(self.attention_mask.sum())

    def __getitem__(self, page_indices: slice | Tensor) -> Self:
        return self._map_tensors(lambda tensor: tensor[page_indices])

    def get_condition_mask(self, level: ConditionLevel) -> Tensor:
        """Return a mask `(P, N)` of the boxes whose condition includes `level`."""
        return self.condition_levels >= level

    def truncate_boxes(self, length: int | None) -> Self:
        """Return a view of each page's first `length` boxes, or of all if it is None."""
        return self._map_tensors(lambda tensor: tensor[:, :length] if tensor.ndim > 1 else tensor)

    def reorder_boxes(self, order: Tensor) -> Self:
        """Permute each page's boxes by `order (P, N)`, which must keep the padding last."""
        return replace(
            self,
            labels=self.labels.gather(1, order),
            bins=self.bins.take_along_dim(order[..., None], 1),
            condition_levels=self.condition_levels.gather(1, order),
        )

    def to(self, device: torch.device) -> Self:
        return self._map_tensors(lambda tensor: tensor.to(device))

    def _map_tensors(self, transform: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, **{field.name: transform(getattr(self, field.name)) for field in fields(self)})
