"""Sampling of layouts: conditions, the reverse diffusion, rounding, and sharded output."""
