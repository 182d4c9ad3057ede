"""The choice of a crop, typeset content or blank paper for each slot of a page."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from layoutsynth.render.class_policy import ClassRenderPolicy
from layoutsynth.render.image_ops import WHITE
from layoutsynth.render.mosaic.composer import MosaicComposer
from layoutsynth.render.mosaic.whole_crops import LabeledRegion
from layoutsynth.render.region import RenderedRegion
from layoutsynth.render.slots import Slot
from layoutsynth.render.typeset.typesetter import Typesetter


class RegionOrigin(Enum):
    CROPPED = auto()
    TYPESET = auto()
    NO_CONTENT = auto()  # blank, or drawn around other regions


class SlotContent(NamedTuple):
    region: RenderedRegion
    origin: RegionOrigin
    nested_regions: list[LabeledRegion]  # those of a cropped container


@dataclass(frozen=True, kw_only=True)
class SlotFiller:
    policies: list[ClassRenderPolicy]  # by label
    box_paddings: list[np.ndarray | None]  # by label, see `Typesetter.typeset_region`
    composer: MosaicComposer | None
    typesetter: Typesetter | None
    # Among unlabeled text, a region must fill its column, so its crop is stretched.
    is_dense_page: bool
    rng: np.random.Generator

    def fill_slots(
        self, slots: list[Slot], nested_labels: dict[int, list[int]], child_margin: int
    ) -> dict[int, SlotContent]:
        """Return the content of each slot that could be filled, by the slot's index.

        Args:
            nested_labels: For the index of each slot to crop as a container, the labels of its nested boxes.
            child_margin: The width in pixels that is erased around a slot nested in another.
        """
        indices = [index for index, slot in enumerate(slots) if min(slot.size) > 0]
        contents = {}
        if self.composer:
            contents = self._crop_slots(self.composer, slots, indices, nested_labels)
        for index in indices:
            slot = slots[index]
            can_typeset = index not in contents and self.policies[slot.label].typeset_fraction > 0
            if (
                self.typesetter
                and can_typeset
                and (region := self.typesetter.typeset_region(slot, self.box_paddings[slot.label]))
            ):
                contents[index] = SlotContent(region, RegionOrigin.TYPESET, [])
        _resolve_nested_slots(slots, contents, child_margin)
        return dict(sorted(contents.items()))

    def _crop_slots(
        self,
        composer: MosaicComposer,
        slots: list[Slot],
        indices: list[int],
        nested_labels: dict[int, list[int]],
    ) -> dict[int, SlotContent]:
        """Crop the containers, and a random subset of the other slots."""
        samples = self.rng.random(len(slots)).tolist()
        contents = {}
        fitted_indices = []
        for index in indices:
            slot = slots[index]
            policy = self.policies[slot.label]
            if index in nested_labels:
                contents[index] = self._crop_whole(composer, slot, nested_labels[index], is_container=True)
            elif samples[index] < policy.typeset_fraction:
                continue
            elif policy.is_blank:
                contents[index] = _create_blank_content(slot)
            elif policy.has_leaf_crops and self.is_dense_page:
                contents[index] = self._crop_whole(composer, slot, [], is_container=False)
            elif policy.has_leaf_crops:
                fitted_indices.append(index)
            elif policy.has_container_crops and not slot.child_indices:
                contents[index] = self._crop_whole(composer, slot, [], is_container=True)
        fitted_slots = [slots[index] for index in fitted_indices]
        source_labels = [self.policies[slot.label].source_label for slot in fitted_slots]
        for index, region in zip(
            fitted_indices, composer.fill_slots(source_labels, fitted_slots), strict=True
        ):
            if region:
                contents[index] = SlotContent(region, RegionOrigin.CROPPED, [])
        return contents

    def _crop_whole(
        self, composer: MosaicComposer, slot: Slot, nested_labels: list[int], *, is_container: bool
    ) -> SlotContent:
        outermost, *nested_regions = composer.whole_crops.fill_box(
            self.policies[slot.label].source_label,
            np.array(slot.box, float),
            [self.policies[label].source_label for label in nested_labels],
            is_container,
        )
        return SlotContent(outermost.region, RegionOrigin.CROPPED, nested_regions)


def _create_blank_content(slot: Slot) -> SlotContent:
    width, height = slot.size
    pixels = np.full((height, width), WHITE, np.uint8)
    region = RenderedRegion(pixels, (0, 0, width, height), x=slot.box[0], y=slot.box[1])
    return SlotContent(region, RegionOrigin.NO_CONTENT, [])


def _resolve_nested_slots(slots: list[Slot], contents: dict[int, SlotContent], margin: int) -> None:
    """Erase each nested slot's region from its parent's in `contents`, so that neither occludes the other."""
    for parent_index, slot in enumerate(slots):
        for child_index in slot.child_indices:
            if parent_index not in contents or child_index not in contents:
                continue
            parent = contents[parent_index]
            if parent.nested_regions:  # erasing would damage regions that keep their labels
                del contents[child_index]
            elif parent.origin is not RegionOrigin.NO_CONTENT:
                x0, y0, x1, y1 = contents[child_index].region.rect
                if region := parent.region.erase_rect((x0 - margin, y0 - margin, x1 + margin, y1 + margin)):
                    contents[parent_index] = parent._replace(region=region)
                else:
                    del contents[parent_index]
