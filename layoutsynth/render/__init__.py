"""Rendering of layouts into labeled pages, from crops of real pages, typeset content, or both."""

from layoutsynth.render.dataset import ALGORITHM_VERSION, render
from layoutsynth.render.settings import RenderSettings
from layoutsynth.render.summary import RenderSummary, read_render_summary

__all__ = ["ALGORITHM_VERSION", "RenderSettings", "RenderSummary", "read_render_summary", "render"]
