"""Fill layout boxes with generated text, tables, equations and figures.

`Typesetter` is the entry point. It samples one `PageStyle` per page and calls a function from `content` to
draw each region on a `Canvas`. Lengths are in pixels unless a name gives another unit; `em` is the font size
in pixels. The output depends on the order of the random draws, so reordering them changes rendered pages.
"""
