"""The denoiser, the rounding decoder and their noise schedule, in the terms of EDM (Karras et al., 2022)."""
