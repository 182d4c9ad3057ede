"""Simulate printing, aging and image capture, and move the annotations with the page."""

from layoutsynth.render.degradation.pipeline import degrade_page, degrade_regions
from layoutsynth.render.degradation.profiles import DegradationProfile

__all__ = ["DegradationProfile", "degrade_page", "degrade_regions"]
