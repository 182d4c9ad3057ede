"""Convolutions in 8-bit integers, which an x86 CPU computes about twice as fast as float32.

Each convolution scales its input by that page's own range, so no calibration data is needed.
"""

import copy
from itertools import chain, pairwise
from threading import Lock

import torch
from cachetools import LRUCache, cached
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils import fuse_conv_bn_weights

from layoutsynth.detect.modeling.network import DetectorModel

MAX_ACTIVATION = 255
# Without VNNI, the CPU adds two products in 16 bits. Weights of 7 bits cannot overflow that sum.
MAX_WEIGHT = 63
MIN_SCALE = 1e-12
CACHED_NETWORK_COUNT = 2  # quantizing takes longer than int8 saves on one page


def supports_int8(device: torch.device) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


def _compute_cache_key(network: DetectorModel) -> tuple:
    """Include checksums of the weights, because training changes them in place."""
    return network, *(tensor.sum().item() for tensor in network.backbone.resnet.state_dict().values())


@cached(LRUCache(CACHED_NETWORK_COUNT), key=_compute_cache_key, lock=Lock())
def quantize_network(network: DetectorModel) -> DetectorModel:
    """Return a copy of `network` with int8 ResNet stages, for inference on one page at a time."""
    shared_tensors = {id(tensor): tensor for tensor in chain(network.parameters(), network.buffers())}
    network = copy.deepcopy(network, shared_tensors).eval()
    resnet = network.backbone.resnet
    # The stem is skipped: its input is signed, and has too few channels to gain.
    for block in [module for module in resnet.modules() if module is not resnet]:
        for (conv_name, conv), (norm_name, norm) in pairwise(list(block.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(block, conv_name, Int8Conv2d(conv, norm))
                setattr(block, norm_name, nn.Identity())
    return network


class Int8Conv2d(nn.Module):
    """A convolution of a nonnegative input, fused with its batch norm. Each output channel has a scale."""

    @torch.no_grad()
    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        assert norm.running_mean is not None
        assert norm.running_var is not None
        weight, bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        self.bias = bias.detach()
        self.geometry = conv.stride, conv.padding, conv.dilation, conv.groups
        self.weight_scales = weight.abs().amax((1, 2, 3)).clamp(min=MIN_SCALE) / MAX_WEIGHT
        self.weight_zero_points = torch.zeros(len(weight), dtype=torch.int64)
        integer_weight = _round_with_error_diffusion(weight / self.weight_scales[:, None, None, None])
        self.packed_weight = torch.ops.onednn.qconv_prepack(
            integer_weight, self.weight_scales, 1.0, 0, *self.geometry, None
        )

    def forward(self, x: Tensor) -> Tensor:
        scale = max(x.amax().item(), MIN_SCALE) / MAX_ACTIVATION
        # torch converts floats to uint8 much faster by way of int16.
        integer_input = x.float().mul(1 / scale).round_().to(torch.int16).to(torch.uint8)
        weight = self.packed_weight, self.weight_scales, self.weight_zero_points
        output_format = 1.0, 0, torch.float32
        no_activation: tuple = "none", [], ""
        return torch.ops.onednn.qconv2d_pointwise(
            integer_input, scale, 0, *weight, self.bias, *self.geometry, *output_format, *no_activation
        )


def _round_with_error_diffusion(weight: Tensor) -> Tensor:
    """Round to int8 so that each kernel keeps its sum, which alone determines its response to blank paper."""
    rounded_sums = weight.flatten(2).cumsum(-1).round()
    return pad(rounded_sums, (1, 0)).diff().to(torch.int8).reshape(weight.shape)
