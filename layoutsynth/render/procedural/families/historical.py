"""Plan pages of prints from the 16th to the early 20th century."""

from random import Random

from layoutsynth.render.procedural.book_text import FontStyle
from layoutsynth.render.procedural.families.book_design import BookDesign, BookElement, FolioPosition
from layoutsynth.render.procedural.families.book_pages import add_book_pages
from layoutsynth.render.procedural.plan import PagePlan, sample_page_size
from layoutsynth.render.slots import ALIGN_CENTER

PROSE_WEIGHTS: dict[BookElement, float] = {
    BookElement.PARAGRAPH: 20,
    BookElement.SECTION: 3.5,
    BookElement.VERSE: 0.8,
    BookElement.QUOTATION: 0.5,
    BookElement.LIST: 0.5,
    BookElement.TABLE: 0.3,
    BookElement.ORNAMENT: 0.5,
}
ILLUSTRATED_WEIGHTS: dict[BookElement, float] = PROSE_WEIGHTS | {
    BookElement.PICTURE: 7,
    BookElement.WRAPPED_PICTURE: 7,
    BookElement.EQUATION: 0.5,
}
POETRY_WEIGHTS: dict[BookElement, float] = {
    BookElement.VERSE: 10,
    BookElement.SECTION: 1,
    BookElement.ORNAMENT: 1,
}


def plan_historical_page(rng: Random, is_landscape: bool) -> PagePlan:
    size = sample_page_size(
        rng, is_landscape, rng.uniform(1.15, 1.4) if is_landscape else rng.uniform(1.4, 1.8)
    )
    is_early_print = rng.random() < 0.45
    column_count = 2 if rng.random() < 0.13 else 1
    page_height_ems = rng.uniform(38, 58) if is_early_print else rng.uniform(48, 72)
    if column_count > 1:
        page_height_ems = rng.uniform(68, 88)
    font_category = "blackletter" if rng.random() < 0.55 else "serif"
    plan = PagePlan(
        size=size,
        em=size[1] / page_height_ems,
        leading=rng.uniform(1.05, 1.42),
        body_font_category=font_category,
        heading_font_category=font_category,
        style={
            "indent_ems": rng.uniform(1, 2.5),
            "is_justified": True,
            "allows_color_figures": False,
            "accent_color": None,
        },
        is_modern=False,
    )
    design = BookDesign(
        column_count=column_count,
        element_weights=rng.choices([PROSE_WEIGHTS, ILLUSTRATED_WEIGHTS, POETRY_WEIGHTS], [7, 2.3, 0.7])[0],
        picture_kinds=("drawing",) * 9 + ("map",),
        mean_paragraph_line_count=rng.uniform(5, 16),
        paragraph_gap_ems=rng.choice([0, 0, 0, 0.3, 0.7]),
        folio_position=rng.choices(list(FolioPosition), [8, 1.6, 0.2, 0.5])[0],
        heading_alignment=ALIGN_CENTER,
        heading_style=rng.choice(list(FontStyle)),
        footnote_probability=0.35 if is_early_print else 0.6,
        drop_capital_probability=0.95 if is_early_print else 0.3,
        has_marginal_notes=rng.random() < (0.35 if is_early_print else 0.1),
        has_catchword=is_early_print and rng.random() < 0.85,
        signature_mark_probability=0.45 if is_early_print else 0.2,
    )
    add_book_pages(plan, design, is_landscape, rng)
    return plan
