"""The generators that He et al. compare with. Each is implemented from its paper, and is not tuned."""

from baselines.layout_transformer import LayoutTransformer
from baselines.layout_vae import LayoutVAE
from baselines.training import fit_baseline
from baselines.vtn import VTN

__all__ = ["VTN", "LayoutTransformer", "LayoutVAE", "fit_baseline"]
