"""The time and disk space of a run, estimated before its long stages."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from layoutsynth.diffusion.training.api import FINE_TUNING_DEFAULTS
from layoutsynth.flows.config import PresetName, SynthConfig
from layoutsynth.flows.run_directory import RunDirectory
from layoutsynth.flows.tasks.synthesis import SynthesisPlan
from layoutsynth.metrics.gate.calibration import MAX_PAGES
from layoutsynth.render.cost_estimate import CostEstimate, estimate_render_cost
from layoutsynth.storage.disk_space import check_disk_space, format_byte_count
from layoutsynth.training.device import get_autocast_dtype, resolve_device

logger = logging.getLogger(__name__)

STARTUP_SECONDS = 40  # Prefect's server, the workers' imports, the gate and the report
# The other durations are for one core with bfloat16.
FIT_SECONDS_PER_STEP = 0.12
MAX_FIT_SECONDS = 2400
SAMPLE_SECONDS_PER_BOX = 0.0005
STEP_SECONDS_PER_PIXEL = {PresetName.SMALL: 2e-6, PresetName.STANDARD: 4e-5}
DETECTION_SECONDS_PER_PIXEL = {PresetName.SMALL: 5e-7, PresetName.STANDARD: 2e-6}
SLOWDOWN_WITHOUT_BFLOAT16 = 3

# Including the checkpoint and a picture classifier.
DETECTOR_BYTES = {PresetName.SMALL: 110e6, PresetName.STANDARD: 500e6}
LAYOUT_BYTES_PER_PAGE = 3000  # while the shards are merged


@dataclass(frozen=True, kw_only=True)
class DetectorWorkload:
    step_count: int
    canvas_pixel_count: int
    test_page_count: int  # of all folds
    has_final_training: bool


def estimate_run_cost(
    config: SynthConfig, plans: Sequence[SynthesisPlan], workload: DetectorWorkload
) -> CostEstimate:
    """Estimate the cost of a run that reuses no stage. `plans` has one entry for each fold."""
    preset = config.detector.preset
    trainings_per_fold = len(config.comparison.arm_names) * config.comparison.seeds
    training_count = len(plans) * trainings_per_fold
    if workload.has_final_training:
        training_count += 1
    disk_bytes = training_count * DETECTOR_BYTES[preset]
    torch_seconds = workload.canvas_pixel_count * (
        training_count * workload.step_count * STEP_SECONDS_PER_PIXEL[preset]
        + trainings_per_fold * workload.test_page_count * DETECTION_SECONDS_PER_PIXEL[preset]
    )
    render_seconds = 0.0
    for plan in plans:
        dataset_cost = estimate_dataset_cost(plan)
        disk_bytes += dataset_cost.disk_bytes
        render_seconds += dataset_cost.cpu_seconds
        sampled_page_count = plan.page_count + min(plan.page_count, MAX_PAGES)  # the gate has its own sample
        torch_seconds += SAMPLE_SECONDS_PER_BOX * plan.real_layouts.counts.mean() * sampled_page_count
        if not plan.fitting.generator:
            default_step_count = FINE_TUNING_DEFAULTS.base_step_count + len(plan.real_pages)
            step_count = plan.fit_settings.step_count or default_step_count
            torch_seconds += min(FIT_SECONDS_PER_STEP * step_count, MAX_FIT_SECONDS)
    if get_autocast_dtype(torch.device("cpu")) != torch.bfloat16:
        torch_seconds *= SLOWDOWN_WITHOUT_BFLOAT16
    return CostEstimate(disk_bytes=disk_bytes, cpu_seconds=render_seconds + torch_seconds)


def estimate_dataset_cost(plan: SynthesisPlan) -> CostEstimate:
    """Estimate the cost of storing the layouts of `plan`, and of rendering them."""
    real_pages = plan.real_pages
    page_count = plan.page_count
    if plan.config.wear:  # the gate has its own, undegraded pages
        page_count += min(page_count, MAX_PAGES)
    cost = estimate_render_cost(page_count, real_pages.layouts.sizes, real_pages, plan.render_settings)
    disk_bytes = cost.disk_bytes + LAYOUT_BYTES_PER_PAGE * plan.page_count
    return CostEstimate(disk_bytes=disk_bytes, cpu_seconds=cost.cpu_seconds)


def check_run_disk_space(run_directory: RunDirectory, disk_bytes: float) -> None:
    """Raise `InputError` unless the run fits beside the previous one, which is kept until the end."""
    check_disk_space(run_directory.output_path, disk_bytes - run_directory.count_staged_bytes())


def log_run_cost(config: SynthConfig, cost: CostEstimate, core_count: int) -> None:
    logger.info(
        "From scratch, expect about %s of disk and %s min on %s%s.",
        format_byte_count(cost.disk_bytes),
        f"{(STARTUP_SECONDS + cost.cpu_seconds / core_count) / 60:,.0f}",
        f"{core_count} cores" if core_count > 1 else "one core",
        ", or far less with a GPU" if _may_use_gpu(config) else "",
    )


def _may_use_gpu(config: SynthConfig) -> bool:
    if config.cluster.ray:
        return config.execution.device != "cpu"
    return resolve_device(config.execution.device).type != "cpu"
