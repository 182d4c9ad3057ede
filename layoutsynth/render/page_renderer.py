"""Rendering of one page from its layout."""

import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from layoutsynth.core.corpus import CropSource, Word
from layoutsynth.render.class_policy import ClassRenderPolicy
from layoutsynth.render.containers import BoxRole, PageHierarchy, build_hierarchy
from layoutsynth.render.content_inference import ContentChoice
from layoutsynth.render.degradation import degrade_regions
from layoutsynth.render.image_ops import WHITE, Box, composite_darken, crop_view, to_rgb
from layoutsynth.render.mosaic.background import composite_on_background
from layoutsynth.render.mosaic.composer import MosaicComposer
from layoutsynth.render.mosaic.crop_index import CropIndex
from layoutsynth.render.mosaic.unlabeled_content import UnlabeledLayer
from layoutsynth.render.mosaic.unlabeled_marks import draw_marks
from layoutsynth.render.region import RenderedRegion, draw_rules
from layoutsynth.render.settings import RenderSettings
from layoutsynth.render.slot_filling import RegionOrigin, SlotContent, SlotFiller
from layoutsynth.render.slots import Slot, build_plain_slots, build_slots
from layoutsynth.render.typeset.content.registry import KINDS
from layoutsynth.render.typeset.page_style import SourceStyle
from layoutsynth.render.typeset.resources import TypesetResources
from layoutsynth.render.typeset.typesetter import Typesetter

CHILD_MARGIN_DIVISOR = 400  # the page's longer side divided by the margin around a nested region
COORDINATE_DECIMALS = 2


@dataclass(frozen=True, kw_only=True, slots=True)
class Annotation:
    """The label of one region, in page coordinates."""

    label: int
    box: Box
    origin: RegionOrigin
    box_index: int | None  # in the layout, or None for a region that was cropped with its container
    words: list[Word] | None = None
    source: CropSource | None = None


class RenderedPage(NamedTuple):
    pixels: np.ndarray  # grayscale or RGB
    annotations: list[Annotation]


@dataclass(frozen=True, eq=False, kw_only=True)
class PageRenderer:
    """Renders pages from `crop_index`, `typeset_resources`, or both. It is picklable."""

    class_policies: list[ClassRenderPolicy]  # by label
    content_choices: list[ContentChoice]  # by label, or empty if nothing is typeset
    may_nest: np.ndarray  # (C, C): whether a box of class `i` can be the child of one of class `j`
    crop_index: CropIndex | None
    typeset_resources: TypesetResources | None
    settings: RenderSettings
    seed: int

    def render_page(
        self, page_index: int, boxes: np.ndarray, labels: np.ndarray, page_size: tuple[int, int]
    ) -> RenderedPage:
        """Render one layout. The result depends on `seed` and `page_index`, and not on earlier calls."""
        rng = np.random.default_rng([self.seed, page_index])
        hierarchy = self._build_hierarchy(boxes, labels)
        composer = None
        layer = None
        if self.crop_index:
            composer = MosaicComposer(self.crop_index, boxes, page_size, self.settings.include_words, rng)
            if content := composer.background.content:
                layer = UnlabeledLayer(content, boxes, page_size)
                boxes = layer.snap_to_columns(boxes)

        box_indices = hierarchy.find_boxes(BoxRole.CONTENT, BoxRole.CROPPED_CONTAINER)
        is_ancestor = hierarchy.compute_ancestor_matrix()[box_indices]
        slots = self._build_slots(
            boxes[box_indices], labels[box_indices], page_size, is_ancestor[:, box_indices]
        )
        typesetter = self._create_typesetter(slots, page_size, composer, rng)
        filler = SlotFiller(
            policies=self.class_policies,
            box_paddings=self._box_paddings,
            composer=composer,
            typesetter=typesetter,
            is_dense_page=layer is not None and layer.is_dense,
            rng=rng,
        )
        nested_labels = {
            slot_index: labels[is_ancestor[slot_index]].tolist()
            for slot_index, box_index in enumerate(box_indices)
            if hierarchy.roles[box_index] is BoxRole.CROPPED_CONTAINER
        }
        contents = filler.fill_slots(slots, nested_labels, round(max(page_size) / CHILD_MARGIN_DIVISOR))

        regions = [content.region for content in contents.values()]
        pixels = self._draw_foreground(regions, page_size, composer, layer, typesetter)
        if composer:
            pixels = composite_on_background(composer.background.texture, pixels, rng)
        contents_by_box = {box_indices[slot_index]: content for slot_index, content in contents.items()}
        pixels, annotations = self._degrade_and_annotate(pixels, contents_by_box, labels, rng)
        return RenderedPage(pixels, _add_enclosing_boxes(annotations, hierarchy, labels, page_size))

    def find_empty_boxes(self, boxes: np.ndarray, labels: np.ndarray, page: RenderedPage) -> list[int]:
        """Return the indices of the boxes that `page` lacks, except those in its cropped containers."""
        omitted_indices = self._build_hierarchy(boxes, labels).find_boxes(BoxRole.OMITTED)
        rendered_indices = {annotation.box_index for annotation in page.annotations}
        accounted_indices = rendered_indices.union(omitted_indices)
        return [index for index in range(len(boxes)) if index not in accounted_indices]

    def _build_hierarchy(self, boxes: np.ndarray, labels: np.ndarray) -> PageHierarchy:
        return build_hierarchy(boxes, labels, self.class_policies, self.may_nest)

    def _build_slots(
        self, boxes: np.ndarray, labels: np.ndarray, page_size: tuple[int, int], is_ancestor: np.ndarray
    ) -> list[Slot]:
        if self.settings.plain_mosaic:
            return build_plain_slots(boxes, labels, page_size)
        return build_slots(boxes, labels, page_size, self._is_image_class, is_ancestor)

    def _create_typesetter(
        self,
        slots: list[Slot],
        page_size: tuple[int, int],
        composer: MosaicComposer | None,
        rng: np.random.Generator,
    ) -> Typesetter | None:
        if self.typeset_resources is None:
            return None
        source_style = None
        if composer:
            scale = page_size[0] / composer.background.size[0]
            source_style = SourceStyle(
                glyph_height=composer.background.glyph_height * scale,
                line_pitch=composer.background.line_pitch * scale,
                has_color=self._source_allows_color,
            )
        scalar_rng = random.Random(int(rng.integers(2**63)))  # much faster than NumPy for single values
        return Typesetter(self.typeset_resources, slots, page_size, source_style, scalar_rng)

    def _draw_foreground(
        self,
        regions: list[RenderedRegion],
        page_size: tuple[int, int],
        composer: MosaicComposer | None,
        layer: UnlabeledLayer | None,
        typesetter: Typesetter | None,
    ) -> np.ndarray:
        """Return the regions and the unlabeled content, as ink on white."""
        occupied_rects = np.array([region.rect for region in regions]).reshape(-1, 4)
        if composer and layer:
            layer.clear_rects(occupied_rects, composer.background.glyph_height)
        ink = layer.pixels if layer else np.full(page_size[::-1], WHITE, np.uint8)
        if _needs_color(regions, composer, typesetter):
            ink = to_rgb(ink)
        for region in regions:
            if self.settings.plain_mosaic:  # its crops are opaque
                crop_view(ink, region.rect)[:] = WHITE
            composite_darken(ink, region.pixels, region.x, region.y)
        if not (layer and layer.is_dense):
            draw_rules(ink, regions, occupied_rects)
        if layer:  # it includes the marks of its page
            return ink
        if composer:
            draw_marks(ink, composer.background, occupied_rects)
        elif typesetter:
            typesetter.draw_unlabeled_content(ink, occupied_rects)
        return ink

    def _degrade_and_annotate(
        self,
        pixels: np.ndarray,
        contents: dict[int, SlotContent],
        labels: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, list[Annotation]]:
        """Return the degraded page, and the annotations of `contents`, whose keys are box indices."""
        regions = []
        identities: list[tuple[int, RegionOrigin, int | None]] = []
        for box_index, content in contents.items():
            regions.append(content.region)
            identities.append((int(labels[box_index]), content.origin, box_index))
            for source_label, region in content.nested_regions:
                regions.append(region)
                identities.append((self._labels_by_source_label[source_label], content.origin, None))
        if strength := self.settings.degradation_strength:
            pixels, regions = degrade_regions(pixels, regions, strength, rng)
        annotations = []
        for region, (label, origin, layout_index) in zip(regions, identities, strict=True):
            box = _clip_to_page(region.page_box, pixels.shape[1::-1])
            words = None
            if self.settings.include_words and region.words is not None:
                words = region.words.transform(region.x, region.y).to_words(box)
            annotations.append(
                Annotation(
                    label=label,
                    box=box,
                    origin=origin,
                    box_index=layout_index,
                    words=words,
                    source=region.source,
                )
            )
        return pixels, annotations

    @cached_property
    def _labels_by_source_label(self) -> dict[int, int]:
        return {policy.source_label: label for label, policy in enumerate(self.class_policies)}

    @cached_property
    def _source_allows_color(self) -> bool:
        """Whether the source has a crop in color, or no crop to be consistent with."""
        if self.crop_index is None:
            return False
        return self.crop_index.has_color or not len(self.crop_index.crop_table)

    @cached_property
    def _is_image_class(self) -> np.ndarray:
        """Whether the regions of each label are mostly images."""
        is_image = np.zeros(len(self.class_policies), bool)
        for label, policy in enumerate(self.class_policies):
            if self.crop_index and policy.typeset_fraction < 1:
                is_image[label] = self.crop_index.is_image_class(policy.source_label)
            elif self.typeset_resources:
                is_image[label] = KINDS[self.typeset_resources.kinds_by_label[label]].is_image
        return is_image

    @cached_property
    def _box_paddings(self) -> list[np.ndarray | None]:
        """The median padding of the source's boxes around their ink for each label, in page widths."""
        if self.crop_index is None or not len(self.crop_index.crop_table):
            return [None] * len(self.class_policies)
        paddings = []
        for policy in self.class_policies:
            class_rows = self.crop_index.get_class_rows(policy.source_label)
            rows = class_rows if len(class_rows) else self.crop_index.crop_table
            paddings.append(np.median(rows["padding"], axis=0))
        return paddings


def _clip_to_page(box: Box, page_size: tuple[int, int]) -> Box:
    x0, y0, x1, y1 = box
    return (
        round(max(x0, 0), COORDINATE_DECIMALS),
        round(max(y0, 0), COORDINATE_DECIMALS),
        round(min(x1, page_size[0]), COORDINATE_DECIMALS),
        round(min(y1, page_size[1]), COORDINATE_DECIMALS),
    )


def _needs_color(
    regions: list[RenderedRegion], composer: MosaicComposer | None, typesetter: Typesetter | None
) -> bool:
    if any(region.pixels.ndim == 3 for region in regions):
        return True
    if composer:
        return any(len(mark.image.shape) == 3 for mark in composer.background.marks)
    return bool(typesetter and typesetter.style.accent_color)


def _add_enclosing_boxes(
    annotations: list[Annotation], hierarchy: PageHierarchy, labels: np.ndarray, page_size: tuple[int, int]
) -> list[Annotation]:
    """Make each parent enclose its children. The layout's boxes come first, in their order."""
    by_index = {item.box_index: item for item in annotations if item.box_index is not None}
    enclosing_boxes = hierarchy.enclose_children({index: item.box for index, item in by_index.items()})
    layout_annotations = []
    for index, box in sorted(enclosing_boxes.items()):
        annotation = by_index.get(index) or Annotation(
            label=int(labels[index]), box=box, origin=RegionOrigin.NO_CONTENT, box_index=index
        )
        layout_annotations.append(replace(annotation, box=_clip_to_page(box, page_size)))
    return layout_annotations + [item for item in annotations if item.box_index is None]
