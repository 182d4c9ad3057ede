"""Mosaic rendering: crops of real pages, composited on the backgrounds of those pages."""
