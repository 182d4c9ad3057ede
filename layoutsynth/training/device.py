"""Device and precision selection."""

import logging
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from layoutsynth.errors import InputError

logger = logging.getLogger(__name__)


def resolve_device(name: str) -> torch.device:
    """Return the device `name`. `auto` is the first GPU if torch can use it, and otherwise the CPU."""
    gpu_count = torch.cuda.device_count()
    if name == "auto":
        name = "cuda" if gpu_count and _is_gpu_usable() else "cpu"
    available_names = ["cpu"]
    if gpu_count:
        available_names += ["cuda", *(f"cuda:{index}" for index in range(gpu_count))]
    if name not in available_names:
        raise InputError(
            f"there is no device {name!r} on this machine; choose from auto, {', '.join(available_names)}"
        )
    return torch.device(name)


@cache
def _is_gpu_usable() -> bool:
    """Run one operation, because torch also counts a GPU that is busy or too old for its kernels."""
    try:
        return bool(torch.ones(1, device="cuda").add(1))
    except (RuntimeError, AssertionError) as error:
        logger.warning("Using the CPU, because torch cannot compute on the GPU: %s", error)
        return False


def get_autocast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively. Emulation is many times slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def create_autocast(device: torch.device) -> AbstractContextManager:
    if torch.compiler.is_exporting():  # an exported graph is float32 on every machine
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16, enabled=get_autocast_dtype(device) == torch.bfloat16)
