"""Detections as plain Python objects."""

from dataclasses import dataclass

from layoutsynth.core.corpus import Corpus

DEFAULT_MIN_SCORE = 0.5


@dataclass(frozen=True, kw_only=True)
class Region:
    class_name: str
    score: float
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in page pixels


@dataclass(frozen=True, kw_only=True)
class Page:
    name: str
    width: int
    height: int
    regions: list[Region]  # by descending score


def resolve_min_score(min_score: float | None, stored_threshold: float | None) -> float:
    """Return `min_score`, or else the threshold that is stored with a detector, or else the default."""
    if min_score is not None:
        return min_score
    return DEFAULT_MIN_SCORE if stored_threshold is None else stored_threshold


def list_pages(detections: Corpus) -> list[Page]:
    layouts = detections.layouts
    scores = detections.get_box_field("scores").tolist()
    regions = [
        Region(class_name=layouts.classes[label], score=score, box=tuple(box))
        for label, score, box in zip(layouts.labels.tolist(), scores, layouts.boxes.tolist(), strict=True)
    ]
    return [
        Page(
            name=detections.file_names[index],
            width=width,
            height=height,
            regions=sorted(regions[layouts.get_box_slice(index)], key=lambda region: -region.score),
        )
        for index, (width, height) in enumerate(layouts.sizes.tolist())
    ]
