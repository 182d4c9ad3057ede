"""Draw unlabeled page headers and footers: running heads, page numbers and their rules."""

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.content.headings import generate_running_head
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.glyph_cache import get_font

PAGE_NUMBER_TEMPLATES = ("{count}", "{digit}", "{page}", "Page {digit} of {count}")


def draw_header_or_footer(
    context: TypesetContext, *, is_header: bool, has_text: bool, has_page_number: bool
) -> None:
    """Draw one line across the canvas, sometimes with a rule on the side that faces the page body."""
    canvas = context.canvas
    style = context.style
    rng = context.rng
    em = context.em * style.small_text_scale * rng.uniform(0.88, 1.05)
    family = style.heading_family
    font = get_font(rng.choice([family.regular, family.regular, family.italic]), em)
    if rng.random() < 0.35:
        alignments = rng.sample([ALIGN_LEFT, ALIGN_CENTER, ALIGN_RIGHT], 3)
    else:
        alignments = [*rng.sample([ALIGN_LEFT, ALIGN_RIGHT], 2), ALIGN_CENTER]

    page_number = context.text_generator.expand_template(rng.choice(PAGE_NUMBER_TEMPLATES))
    running_head_count = rng.randint(1, 1 if has_page_number else 2)
    entries = [page_number] if has_page_number else []
    if has_text:
        entries += [generate_running_head(context) for _ in range(running_head_count)]

    baseline = em if is_header else canvas.height - 0.3 * em
    occupied_spans: list[tuple[float, float]] = []
    for text, alignment in zip(entries, alignments, strict=False):
        text_width = font.measure_width(text)
        start = alignment * (canvas.width - text_width)
        end = start + text_width
        if start >= 0 and all(end + em < left or right + em < start for left, right in occupied_spans):
            occupied_spans.append((start, end))
            canvas.draw_text(text, font, start, baseline)

    if has_text and rng.random() < 0.35:
        rule_y = 1.5 * em if is_header else canvas.height - 1.6 * em
        canvas.draw_horizontal_rule(0, canvas.width, rule_y, rng.uniform(0.4, 1) * style.pixels_per_point)
    if rng.random() < 0.4:
        canvas.ink_color = style.accent_color
