"""Notes on a score: which pages it used, and which faults it could not detect."""

from collections.abc import Iterator, Mapping

from layoutsynth.core.layouts import Layouts
from layoutsynth.metrics.context import MetricContext
from layoutsynth.metrics.gate.calibration import Gate
from layoutsynth.metrics.measures import similarity
from layoutsynth.metrics.preprocessing import align_classes
from layoutsynth.metrics.results import MetricResult

MIN_RELIABLE_SET_SIZE = 100


def build_notes(
    generated: Layouts, context: MetricContext, gate: Gate, results: Mapping[str, MetricResult]
) -> list[str]:
    """Return the notes. `generated` holds all generated pages, and `context` the subsample in use."""
    return [
        *_describe_set_sizes(len(generated), context, gate, results),
        *_describe_unmatched_classes(generated, gate.reference.layouts),
        *_describe_insensitive_metrics(context, gate, results),
        *_describe_unchecked_copies(context),
    ]


def _describe_set_sizes(
    total_generated_count: int, context: MetricContext, gate: Gate, results: Mapping[str, MetricResult]
) -> Iterator[str]:
    generated_count = len(context.generated)
    real_count = len(context.real)
    for set_name, used_count, total_count in (
        ("generated", generated_count, total_generated_count),
        ("real", real_count, gate.real_page_count),
    ):
        if used_count < total_count:
            yield (
                f"Values use a subsample of {used_count:,} of the {total_count:,} {set_name} pages "
                f"(seed {gate.seed})."
            )
    set_size = gate.get_set_size(generated_count)
    if set_size < generated_count:
        yield (
            f"There are too few real pages for two sets of {generated_count:,}, so the real values and the "
            f"gate use disjoint halves of {set_size:,} pages, and equally many generated pages."
        )
    elif set_size < real_count:
        yield f"The real values and the gate use sets of {set_size:,} pages, the size of the generated set."
    max_matched_count = similarity.get_max_matched_page_count(context)
    if max_matched_count < max(generated_count, real_count) and results.keys() & similarity.METRICS.keys():
        yield (
            f"The pages have so many boxes that docsim and max_iou use a subsample of {max_matched_count:,} "
            "pages per set."
        )
    if set_size < MIN_RELIABLE_SET_SIZE:
        yield (
            f"With only {set_size} pages per set the gate has low statistical power: real sets of this size "
            "have high variance, so passing rules out only gross faults. Use at least "
            f"{2 * MIN_RELIABLE_SET_SIZE} real and {MIN_RELIABLE_SET_SIZE} generated pages to detect more."
        )


def _describe_unmatched_classes(generated: Layouts, real: Layouts) -> Iterator[str]:
    generated, real = align_classes(generated, real)
    generated_classes = set(generated.get_used_classes())
    real_classes = set(real.get_used_classes())
    if missing_classes := sorted(real_classes - generated_classes):
        yield f"No generated page has these real classes: {', '.join(missing_classes)}."
    if extra_classes := sorted(generated_classes - real_classes):
        yield f"No real page in use has these generated classes: {', '.join(extra_classes)}."


def _describe_insensitive_metrics(
    context: MetricContext, gate: Gate, results: Mapping[str, MetricResult]
) -> Iterator[str]:
    gated_names = [name for name, result in results.items() if result.threshold is not None]
    page_count = len(context.generated)
    if names := [name for name in gated_names if gate.get_threshold(name, page_count).is_insensitive]:
        yield (
            "In these metrics the variance among real pages masks the calibration's corruption, "
            f"so they detect only larger faults: {', '.join(names)}."
        )


def _describe_unchecked_copies(context: MetricContext) -> Iterator[str]:
    if context.reference.train is None:
        yield (
            "Only copies of the real pages were checked, because the generator's training pages (`train`) "
            "were not given."
        )
