"""The treatment of the nested boxes of a layout."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from layoutsynth.core.boxes import compute_areas, compute_enclosing_box
from layoutsynth.core.layouts import Layouts
from layoutsynth.core.nesting import (
    NO_PARENT,
    compute_containment_rates,
    find_descendants,
    find_parents,
)
from layoutsynth.render.class_policy import NO_SOURCE_LABEL, ClassRenderPolicy
from layoutsynth.render.image_ops import Box

MAX_SAMPLED_PAGE_COUNT = 1000
MIN_LAYOUT_CONTAINMENT_RATE = 0.2  # generated boxes also overlap by accident, but less often
MIN_GROUP_COVERAGE = 0.5  # the fraction of a box that its children cover, if it has no content of its own


class BoxRole(Enum):
    CONTENT = auto()  # cropped or typeset, around its children if it has any
    CROPPED_CONTAINER = auto()  # cropped whole, with the nested regions of the crop
    GROUP = auto()  # has no content of its own, and encloses its rendered children
    OMITTED = auto()  # nested in a cropped container, whose crop supplies the nested regions


@dataclass(frozen=True, eq=False)
class PageHierarchy:
    boxes: np.ndarray
    parents: np.ndarray
    roles: list[BoxRole]

    def find_boxes(self, *roles: BoxRole) -> list[int]:
        return [index for index, role in enumerate(self.roles) if role in roles]

    def compute_ancestor_matrix(self) -> np.ndarray:
        """Return `(N, N)`: whether box `i` is an ancestor of box `j`."""
        is_ancestor = np.zeros((len(self.parents), len(self.parents)), bool)
        for index in set(self.parents.tolist()) - {NO_PARENT}:
            is_ancestor[index, find_descendants(self.parents, index)] = True
        return is_ancestor

    def enclose_children(self, rendered_boxes: dict[int, Box]) -> dict[int, Box]:
        """Return `rendered_boxes`, with each parent's box added or extended to enclose its children."""
        boxes = dict(rendered_boxes)

        def enclose(index: int) -> None:
            child_indices = np.flatnonzero(self.parents == index).tolist()
            for child_index in child_indices:
                enclose(child_index)
            child_boxes = [boxes[child_index] for child_index in child_indices if child_index in boxes]
            if not child_boxes:
                return
            if index in boxes:
                box = compute_enclosing_box(np.array([boxes[index], *child_boxes]))
            else:
                offsets = self.boxes[index] - compute_enclosing_box(self.boxes[child_indices])
                padding = np.concatenate([offsets[:2].clip(max=0), offsets[2:].clip(min=0)])
                box = compute_enclosing_box(np.array(child_boxes)) + padding
            boxes[index] = tuple(box.tolist())

        for index in np.flatnonzero(self.parents == NO_PARENT).tolist():
            enclose(index)
        return boxes


def learn_class_nesting(
    layouts: Layouts, source: Layouts | None, policies: list[ClassRenderPolicy]
) -> np.ndarray:
    """Return `(C, C)`: whether a box of class `i` may nest in one of class `j`, for the layouts' classes."""
    may_nest = _sample_containment_rates(layouts) >= MIN_LAYOUT_CONTAINMENT_RATE
    if source is not None:
        source_labels = np.array([policy.source_label for policy in policies], int)
        is_in_source = source_labels != NO_SOURCE_LABEL
        source_rates = _sample_containment_rates(source)[np.ix_(source_labels, source_labels)]
        may_nest |= (source_rates > 0) & is_in_source & is_in_source[:, None]
    may_nest[:, [policy.is_group for policy in policies]] = True
    return may_nest


def build_hierarchy(
    boxes: np.ndarray, labels: np.ndarray, policies: list[ClassRenderPolicy], may_nest: np.ndarray
) -> PageHierarchy:
    parents = find_parents(boxes, may_nest[np.ix_(labels, labels)])
    areas = compute_areas(boxes)
    roles = [BoxRole.OMITTED] * len(boxes)

    def assign_role(index: int) -> None:
        policy = policies[labels[index]]
        child_indices = np.flatnonzero(parents == index).tolist()
        subtree_labels = labels[[index, *find_descendants(parents, index)]]
        requires_typesetting = any(policies[label].requires_typesetting for label in subtree_labels)
        is_container = bool(child_indices) or policy.is_mostly_container
        if is_container and policy.has_container_crops and not requires_typesetting:
            roles[index] = BoxRole.CROPPED_CONTAINER
            return
        is_covered = areas[child_indices].sum() >= MIN_GROUP_COVERAGE * areas[index]
        is_group = bool(child_indices) and (policy.is_group or is_covered)
        roles[index] = BoxRole.GROUP if is_group else BoxRole.CONTENT
        for child_index in child_indices:
            assign_role(child_index)

    for index in np.flatnonzero(parents == NO_PARENT).tolist():
        assign_role(index)
    return PageHierarchy(boxes, parents, roles)


def _sample_containment_rates(layouts: Layouts) -> np.ndarray:
    return compute_containment_rates(layouts.take(range(min(len(layouts), MAX_SAMPLED_PAGE_COUNT))))
