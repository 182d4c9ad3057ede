"""The choice between cropping and typesetting for each class, validated before rendering starts."""

from dataclasses import dataclass, replace

import numpy as np

from layoutsynth.core.class_names import find_class_indices
from layoutsynth.core.corpus import Corpus
from layoutsynth.core.layouts import Layouts
from layoutsynth.errors import InputError
from layoutsynth.render.settings import CROP_ONLY, RenderSettings

NO_SOURCE_LABEL = -1


@dataclass(frozen=True, kw_only=True, slots=True)
class ClassRenderPolicy:
    """How the regions of one class are filled."""

    typeset_fraction: float  # the other regions are cropped
    source_label: int  # the index of the class in the source, or `NO_SOURCE_LABEL`
    is_explicit: bool = False  # the settings name the class
    is_group: bool = False  # it is always typeset, as a kind that only encloses other regions

    # Properties of its crops. A container has other regions nested in it, and a leaf has none.
    has_leaf_crops: bool = False
    has_container_crops: bool = False
    is_mostly_container: bool = False
    nested_fraction: float = 0.0
    is_blank: bool = False  # the source has boxes of the class, but none with ink

    @property
    def requires_typesetting(self) -> bool:
        """Whether its regions are typeset even inside a container, which therefore cannot be cropped."""
        return self.is_explicit and self.typeset_fraction > 0


def build_class_policies(
    layouts: Layouts, source: Corpus | None, settings: RenderSettings
) -> list[ClassRenderPolicy]:
    """Return one policy for each class of `layouts`, without the properties of its crops."""
    settings = settings.canonicalize_class_names(layouts.classes)
    cropped_classes = [name for name, kind in settings.content_kinds.items() if kind == CROP_ONLY]
    if source is None:
        if settings.plain_mosaic:
            raise InputError("plain_mosaic requires a source dataset to crop from")
        if cropped_classes:
            raise InputError(
                f"the content kind of {cropped_classes} is {CROP_ONLY!r}, which requires a source"
            )
        return [ClassRenderPolicy(typeset_fraction=1.0, source_label=NO_SOURCE_LABEL)] * len(layouts.classes)
    if not len(source):
        raise InputError(f"{source.origin} has no pages to crop")
    typeset_fractions = {**settings.typeset, **dict.fromkeys(cropped_classes, 0.0)}
    source_labels = find_class_indices(layouts.classes, source.layouts.classes)
    policies = [
        ClassRenderPolicy(
            typeset_fraction=typeset_fractions.get(class_name, settings.default_typeset_fraction),
            source_label=source_label,
            is_explicit=class_name in settings.typeset or class_name in settings.content_kinds,
        )
        for class_name, source_label in zip(layouts.classes, source_labels, strict=True)
    ]
    check_crops_available(layouts, policies, source)
    return policies


def add_crop_properties(
    policy: ClassRenderPolicy, source: Layouts, crop_rows: np.ndarray
) -> ClassRenderPolicy:
    """Return `policy` with the properties of `crop_rows`, the crops of its class in `source`."""
    if not len(crop_rows):
        return replace(policy, is_blank=policy.source_label in source.labels)
    is_container = crop_rows["nested_classes"] != 0
    return replace(
        policy,
        has_leaf_crops=not is_container.all(),
        has_container_crops=bool(is_container.any()),
        is_mostly_container=bool(is_container.mean() > 0.5),
        nested_fraction=float(crop_rows["is_nested"].mean()),
    )


def check_crops_available(layouts: Layouts, policies: list[ClassRenderPolicy], source: Corpus) -> None:
    """Raise `InputError` if a class needs crops, and `source` has no box of it."""
    available_labels = set(np.unique(source.without_crowds().layouts.labels).tolist())
    missing_classes = [
        class_name
        for (class_name, box_count), policy in zip(
            layouts.count_boxes_per_class().items(), policies, strict=True
        )
        if box_count and policy.typeset_fraction < 1 and policy.source_label not in available_labels
    ]
    if missing_classes:
        raise InputError(
            f"the layouts use the classes {missing_classes}, for which {source.origin} has no region to crop "
            "(crowd boxes are excluded); rename the source's classes to match, or set the typeset "
            "fraction of these classes to 1"
        )
