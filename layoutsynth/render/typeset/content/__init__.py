"""Draw each kind of region content on a canvas.

To add a kind, write a function that takes a `TypesetContext`, and add it to `KINDS` in `registry`.
"""
