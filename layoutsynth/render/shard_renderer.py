"""The task of one worker: rendering, encoding and writing a shard of pages."""

import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import cv2
import msgspec
import numpy as np

from layoutsynth.core.corpus import Corpus, format_page_names
from layoutsynth.core.layouts import Layouts
from layoutsynth.formats.box_fields import build_box_fields
from layoutsynth.formats.images.decoding import ImageBytes
from layoutsynth.formats.sharded_writer import ShardedDatasetWriter
from layoutsynth.render.page_renderer import Annotation, PageRenderer
from layoutsynth.render.slot_filling import RegionOrigin


class RenderStatistics(msgspec.Struct, kw_only=True):
    """A summary of rendered pages. Each finished shard stores one as JSON until the dataset is complete."""

    # By class name.
    region_counts: dict[str, int] = msgspec.field(name="regions", default_factory=Counter)
    cropped_counts: dict[str, int] = msgspec.field(name="cropped", default_factory=Counter)
    typeset_counts: dict[str, int] = msgspec.field(name="typeset", default_factory=Counter)
    empty_counts: dict[str, int] = msgspec.field(name="empty", default_factory=Counter)
    crop_hashes: set[int] = msgspec.field(name="crops", default_factory=set)  # one for each distinct crop

    @classmethod
    def merge_files(cls, paths: Iterable[Path]) -> "RenderStatistics":
        shards = [msgspec.json.decode(path.read_bytes(), type=cls) for path in paths]
        return cls(
            region_counts=_sum_counts(shard.region_counts for shard in shards),
            cropped_counts=_sum_counts(shard.cropped_counts for shard in shards),
            typeset_counts=_sum_counts(shard.typeset_counts for shard in shards),
            empty_counts=_sum_counts(shard.empty_counts for shard in shards),
            crop_hashes=set().union(*(shard.crop_hashes for shard in shards)),
        )

    def add_annotation(self, class_name: str, annotation: Annotation) -> None:
        self.region_counts[class_name] += 1
        if annotation.origin is RegionOrigin.CROPPED:
            self.cropped_counts[class_name] += 1
            self.crop_hashes.add(zlib.crc32(ascii(annotation.source).encode()))
        elif annotation.origin is RegionOrigin.TYPESET:
            self.typeset_counts[class_name] += 1


def render_shard(
    renderer: PageRenderer,
    writer: ShardedDatasetWriter,
    shard_index: int,
    first_page_index: int,
    layouts: Layouts,
) -> bytes:
    """Render and write `layouts`, and return their `RenderStatistics` as JSON."""
    pages, statistics = render_in_memory(renderer, first_page_index, layouts)
    writer.write_shard(shard_index, pages)
    return msgspec.json.encode(statistics)


def render_in_memory(
    renderer: PageRenderer, first_page_index: int, layouts: Layouts
) -> tuple[Corpus, RenderStatistics]:
    """Render `layouts` as JPEG images, numbered from `first_page_index`."""
    statistics = RenderStatistics()
    images = []
    pages = []
    annotations = []
    for offset, (width, height) in enumerate(layouts.sizes.tolist()):
        boxes, labels = layouts.page(offset)
        page = renderer.render_page(first_page_index + offset, boxes, labels, (width, height))
        images.append(ImageBytes(_encode_jpeg(page.pixels, renderer.settings.jpeg_quality)))
        rendered_boxes = [annotation.box for annotation in page.annotations]
        rendered_labels = [annotation.label for annotation in page.annotations]
        pages.append((rendered_boxes, rendered_labels))
        annotations += page.annotations
        for box_index in renderer.find_empty_boxes(boxes, labels, page):
            statistics.empty_counts[layouts.classes[labels[box_index]]] += 1
    for annotation in annotations:
        statistics.add_annotation(layouts.classes[annotation.label], annotation)
    box_fields = build_box_fields(
        words=[annotation.words for annotation in annotations],
        sources=[annotation.source for annotation in annotations],
    )
    corpus = Corpus(
        layouts=Layouts.from_pages(pages, layouts.sizes, layouts.classes),
        file_names=format_page_names(range(first_page_index, first_page_index + len(pages))),
        documents=[None] * len(pages),
        images=images,
        **box_fields,
    )
    return corpus, statistics


def _sum_counts(counts: Iterable[dict[str, int]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter())


def _encode_jpeg(pixels: np.ndarray, quality: int) -> bytes:
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return jpeg.tobytes()
