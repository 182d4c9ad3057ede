"""Plan pages of modern books: novels, poetry and monographs."""

from random import Random

from layoutsynth.render.procedural.book_text import FontStyle
from layoutsynth.render.procedural.families.book_design import BookDesign, BookElement, FolioPosition
from layoutsynth.render.procedural.families.book_pages import add_book_pages
from layoutsynth.render.procedural.plan import PagePlan, sample_page_size
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT

NOVEL_WEIGHTS: dict[BookElement, float] = {
    BookElement.PARAGRAPH: 30,
    BookElement.SECTION: 1,
    BookElement.ORNAMENT: 0.5,
    BookElement.VERSE: 0.5,
}
POETRY_WEIGHTS: dict[BookElement, float] = {BookElement.VERSE: 10, BookElement.SECTION: 1}
MONOGRAPH_WEIGHTS: dict[BookElement, float] = {
    BookElement.PARAGRAPH: 16,
    BookElement.SECTION: 3,
    BookElement.QUOTATION: 1.2,
    BookElement.PICTURE: 1.6,
    BookElement.WRAPPED_PICTURE: 0.6,
    BookElement.LIST: 1,
    BookElement.TABLE: 0.7,
    BookElement.EQUATION: 0.6,
}


def plan_book_page(rng: Random, is_landscape: bool) -> PagePlan:
    size = sample_page_size(
        rng, is_landscape, rng.uniform(1.25, 1.45) if is_landscape else rng.uniform(1.35, 1.62)
    )
    column_count = 2 if rng.random() < 0.1 else 1
    has_indents = rng.random() < 0.85
    page_height_ems = rng.uniform(52, 72) if column_count == 1 else rng.uniform(72, 88)
    plan = PagePlan(
        size=size,
        em=size[1] / page_height_ems,
        leading=rng.uniform(1.15, 1.5),
        body_font_category="serif" if rng.random() < 0.9 else "sans",
        style={
            "indent_ems": rng.uniform(1, 2) if has_indents else 0,
            "allows_color_figures": rng.random() < 0.4,
        },
    )
    element_weights = rng.choices([NOVEL_WEIGHTS, POETRY_WEIGHTS, MONOGRAPH_WEIGHTS], [3, 0.6, 6])[0]
    design = BookDesign(
        column_count=column_count,
        element_weights=element_weights,
        picture_kinds=("figure", "figure", "photograph", "photograph", "drawing", "map"),
        mean_paragraph_line_count=rng.uniform(2, 10),
        paragraph_gap_ems=0 if has_indents else rng.uniform(0.5, 1.1),
        folio_position=rng.choices(list(FolioPosition), [6, 0.5, 2, 2])[0],
        heading_alignment=rng.choice([ALIGN_LEFT, ALIGN_CENTER]),
        heading_style=rng.choice([FontStyle.BOLD, *FontStyle]),
        footnote_probability=0.45 if element_weights is MONOGRAPH_WEIGHTS else 0.05,
        drop_capital_probability=rng.choice([0, 0.8]),
        has_marginal_notes=rng.random() < 0.1,
        has_catchword=False,
        signature_mark_probability=0.03,
    )
    add_book_pages(plan, design, is_landscape, rng)
    return plan
