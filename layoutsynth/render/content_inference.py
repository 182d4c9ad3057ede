"""The content kind of each class: from the settings, or inferred from its crops, name or box sizes.

A class with crops is typeset by default only where that agrees with the real pages. Otherwise, a detector
would learn to confuse it with another class, or with the background.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from layoutsynth.core.layouts import Layouts
from layoutsynth.render.class_policy import ClassRenderPolicy
from layoutsynth.render.crop_classification import (
    includes_plots,
    infer_types_from_crops,
    infer_types_from_sizes,
    is_text_class,
)
from layoutsynth.render.mosaic.crop_index import CropIndex
from layoutsynth.render.settings import CROP_ONLY, RenderSettings
from layoutsynth.render.typeset.content.registry import KINDS, find_kind_by_name
from layoutsynth.render.typeset.resources import TypesetResources
from layoutsynth.render.typeset_comparison import compute_typeset_distance

DEFAULT_KIND = "paragraph"
MAX_TYPESET_DISTANCE = math.log(2)
MAX_NESTED_FRACTION = 0.5
MIN_DENSE_PAGE_FRACTION = 0.25  # from which unlabeled text counts as the background of the source
NON_TEXT_KINDS = "figure", "table"
# A few crops cannot distinguish these kinds reliably, so a name may choose among them.
SECONDARY_TEXT_KINDS = (
    "abstract",
    "author",
    "caption",
    "footer",
    "footnote",
    "header",
    "heading",
    "list",
    "page-number",
    "reference",
    "title",
)


@dataclass(frozen=True, kw_only=True)
class ContentChoice:
    """The content kind of one class."""

    kind: str
    is_inferred: bool = False  # from the data, and not from the settings or the class's name
    rejection: str | None = None  # why the class is only cropped


def infer_content_kinds(
    layouts: Layouts,
    policies: list[ClassRenderPolicy],
    settings: RenderSettings,
    resources: TypesetResources,
    source: Layouts | None,
    crop_index: CropIndex | None,
) -> list[ContentChoice]:
    """Return the content kind of each class of `layouts`."""
    kinds_from_crops = {}
    if source and crop_index:
        kinds_from_crops = infer_types_from_crops(source, crop_index.crop_table)
    kinds_from_sizes = infer_types_from_sizes(layouts)
    choices = []
    distances = {}
    for label, (class_name, policy) in enumerate(zip(layouts.classes, policies, strict=True)):
        declared_kind = settings.content_kinds.get(class_name)
        named_kind = find_kind_by_name(class_name)
        crop_kind = kinds_from_crops.get(policy.source_label)
        if crop_index and policy.source_label in kinds_from_crops:
            crop_kind = _refine_text_kind(
                crop_kind, named_kind, crop_index.get_class_rows(policy.source_label)
            )
        if declared_kind and declared_kind != CROP_ONLY:
            choice = ContentChoice(kind=declared_kind)
        elif policy.is_blank and not policy.is_explicit:
            choice = ContentChoice(kind=DEFAULT_KIND, rejection="its boxes contain no ink")
        elif crop_index is None or policy.source_label not in kinds_from_crops:
            choice = ContentChoice(kind=named_kind or kinds_from_sizes[label], is_inferred=not named_kind)
        elif policy.is_explicit or not policy.typeset_fraction:
            kind = crop_kind or named_kind or DEFAULT_KIND
            choice = ContentChoice(kind=kind, is_inferred=kind != named_kind)
        elif rejection := _find_rejection(policy, crop_kind, crop_index):
            choice = ContentChoice(kind=crop_kind or DEFAULT_KIND, rejection=rejection)
        else:
            choice = ContentChoice(kind=crop_kind or DEFAULT_KIND, is_inferred=crop_kind != named_kind)
            distances[label] = compute_typeset_distance(
                crop_index, policy.source_label, choice.kind, resources
            )
        choices.append(choice)
    return _reject_distant_classes(choices, distances, policies, layouts.classes)


def apply_content_choice(policy: ClassRenderPolicy, choice: ContentChoice) -> ClassRenderPolicy:
    typeset_fraction = 0.0 if choice.rejection else policy.typeset_fraction
    is_group = typeset_fraction == 1 and KINDS[choice.kind].is_group
    return replace(policy, typeset_fraction=typeset_fraction, is_group=is_group)


def _refine_text_kind(crop_kind: str | None, named_kind: str | None, crop_rows: np.ndarray) -> str | None:
    """Return `named_kind` if it and the crops are both text other than body text, or else `crop_kind`."""
    is_secondary_text = is_text_class(crop_rows) and crop_kind != "paragraph"
    return named_kind if is_secondary_text and named_kind in SECONDARY_TEXT_KINDS else crop_kind


def _find_rejection(policy: ClassRenderPolicy, kind: str | None, crop_index: CropIndex) -> str | None:
    """Return why a class whose crops suggest `kind` must not be typeset, if there is a reason."""
    if policy.is_mostly_container:
        return "it contains other regions"
    if policy.nested_fraction > MAX_NESTED_FRACTION:
        return "it is nested in other regions"
    if kind is None:
        return "its crops match no content kind"
    if kind == "figure" and not includes_plots(crop_index.get_class_rows(policy.source_label)):
        return "its pictures are not plots or diagrams"
    has_text_background = crop_index.page_table["is_dense"].mean() >= MIN_DENSE_PAGE_FRACTION
    if has_text_background and kind not in NON_TEXT_KINDS:
        return "text is unlabelled background on the source's pages"
    return None


def _reject_distant_classes(
    choices: list[ContentChoice],
    distances: dict[int, float],
    policies: list[ClassRenderPolicy],
    classes: tuple[str, ...],
) -> list[ContentChoice]:
    """Reject each label of `distances` that is too far from its kind, or farther than another class."""
    choices = list(choices)
    classes_by_kind = {
        choice.kind: classes[label]
        for label, choice in enumerate(choices)
        if policies[label].requires_typesetting
    }
    for label in sorted(distances, key=distances.__getitem__):
        kind = choices[label].kind
        # Typeset figures vary too much for a sample to bound their distance.
        if distances[label] > MAX_TYPESET_DISTANCE and not KINDS[kind].is_image:
            choices[label] = replace(choices[label], rejection=f"its crops differ from a typeset {kind}")
        elif kind in classes_by_kind:
            rejection = f"{classes_by_kind[kind]!r} is typeset as {kind}"
            choices[label] = replace(choices[label], rejection=rejection)
        else:
            classes_by_kind[kind] = classes[label]
    return choices
