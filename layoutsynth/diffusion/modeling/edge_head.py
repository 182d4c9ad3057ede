"""The distribution of one edge over its bins: a categorical output with a copy mechanism."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from layoutsynth.diffusion.modeling.layers import FOURIER_DIM, create_mlp
from layoutsynth.diffusion.tokens import BIN_COUNT, MAX_BIN

COPY_SOURCE_COUNT = 3  # the bins that each context box proposes
COPY_OFFSET_COUNT = 3  # quantization shifts equal gaps and sizes, so a copy may differ by -1, 0 or 1 bins
COPY_LOGIT_BIAS = 2
KEY_DIM = 16
DISTANCE_BUCKET_COUNT = 8
LIKELIHOOD_PARAMETER_COUNT = 3
MAX_LOG_PRECISION_SCALE = 3
MAX_ABS_LOGIT = 30


class ContextBoxes(NamedTuple):
    """A page's `N` boxes, as the context of the `R` boxes that are being rounded."""

    keys: Tensor  # (P, N, COPY_SOURCE_COUNT * KEY_DIM), from `EdgeHead.key_projection`
    visibility_mask: Tensor  # (P, R, N)
    distances: Tensor  # (R, N): how many positions earlier in reading order, clamped to a bucket


@dataclass(frozen=True, kw_only=True)
class EdgeInputs:
    """The inputs that are specific to one edge. All values are in bins."""

    anchor: Tensor  # (P, R): the origin of the relative logits
    copy_candidates: Tensor  # (P, R, COPY_SOURCE_COUNT, N): bins that repeat an edge, size or gap
    noisy_value: Tensor  # (P, R)
    noise_std: Tensor  # (P, 1, 1)
    collision_depths: Tensor | None  # (P, R, BIN_COUNT): the overlap with other boxes for each bin


class EdgeHead(nn.Module):
    def __init__(self, width: int, is_last_edge: bool) -> None:
        super().__init__()
        self.output_sizes = [
            BIN_COUNT,
            BIN_COUNT,
            COPY_SOURCE_COUNT * KEY_DIM,
            COPY_SOURCE_COUNT * COPY_OFFSET_COUNT,
            LIKELIHOOD_PARAMETER_COUNT,
        ]
        self.output_mlp = create_mlp(width, width, sum(self.output_sizes))
        self.key_projection = nn.Linear(width, COPY_SOURCE_COUNT * KEY_DIM)
        self.distance_bias = nn.Parameter(torch.zeros(DISTANCE_BUCKET_COUNT, COPY_SOURCE_COUNT))
        # Embeds the selected bin, on which the box's remaining edges are conditioned.
        self.value_embedding = None if is_last_edge else nn.Linear(2 * FOURIER_DIM, width)

    def forward(self, state: Tensor, context: ContextBoxes, inputs: EdgeInputs) -> Tensor:
        """Return the logits `(P, R, BIN_COUNT)` for the decoder `state (P, R, width)`."""
        outputs = self.output_mlp(state).split(self.output_sizes, dim=-1)
        absolute_logits, relative_logits, queries, offset_logits, likelihood_parameters = outputs
        bins = torch.arange(BIN_COUNT, device=state.device)
        relative_bins = (bins - inputs.anchor[..., None]) & MAX_BIN  # modulo BIN_COUNT
        direct_logits = absolute_logits + relative_logits.gather(-1, relative_bins)
        copy_bins, copy_weights = self._compute_copy_weights(queries, offset_logits, context, inputs)
        logits = _exponentiate_logits(direct_logits).scatter_add(-1, copy_bins, copy_weights).log()

        # The Gaussian likelihood of the noisy value, with a learned correction of its mean and precision.
        mean_shift, precision_logit, collision_weight = likelihood_parameters.float().split(1, dim=-1)
        log_precision_scale = (0.5 * precision_logit).clamp(-MAX_LOG_PRECISION_SCALE, MAX_LOG_PRECISION_SCALE)
        inverse_std = log_precision_scale.exp() / inputs.noise_std
        mean = inputs.noisy_value[..., None] + mean_shift * inputs.noise_std
        logits = logits - 0.5 * ((bins - mean) * inverse_std).square()
        if inputs.collision_depths is None:
            return logits
        return logits - (1 + 2 * collision_weight) * inputs.collision_depths.log1p()

    def _compute_copy_weights(
        self, queries: Tensor, offset_logits: Tensor, context: ContextBoxes, inputs: EdgeInputs
    ) -> tuple[Tensor, Tensor]:
        """Return the bin and the unnormalized probability of each of `K` copies, both as `(P, R, K)`."""
        keys = context.keys.unflatten(-1, (COPY_SOURCE_COUNT, KEY_DIM))
        queries = queries.unflatten(-1, (COPY_SOURCE_COUNT, KEY_DIM))
        scores = torch.einsum("prsk,pnsk->prsn", queries, keys) * KEY_DIM**-0.5
        scores = scores.float() + self.distance_bias[context.distances].mT
        scores = scores[..., None] + offset_logits.unflatten(-1, (COPY_SOURCE_COUNT, 1, COPY_OFFSET_COUNT))
        copy_bins = inputs.copy_candidates[..., None] + torch.arange(-1, 2, device=queries.device)
        is_valid = context.visibility_mask[:, :, None, :, None] & (copy_bins >= 0) & (copy_bins <= MAX_BIN)
        copy_weights = _exponentiate_logits(scores + COPY_LOGIT_BIAS) * is_valid
        return copy_bins.clamp(0, MAX_BIN).flatten(2), copy_weights.flatten(2)


def _exponentiate_logits(logits: Tensor) -> Tensor:
    return logits.float().clamp(-MAX_ABS_LOGIT, MAX_ABS_LOGIT).exp()
