"""Procedural pages of many kinds of document, which need neither a source dataset nor a trained model.

A family in `families` samples a `PagePlan`, and `plan_renderer` typesets it.
"""

from layoutsynth.render.procedural.layouts import sample_procedural_layouts
from layoutsynth.render.procedural.pages import ProceduralPages

__all__ = ["ProceduralPages", "sample_procedural_layouts"]
