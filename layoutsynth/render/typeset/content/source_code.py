"""Draw program listings in a monospace font."""

from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.fonts import find_category_families
from layoutsynth.render.typeset.glyph_cache import get_font

BLOCK_TEMPLATES = (
    "for (i = 0; i < {count}; i++) {",
    "if ({noun} > {number}) {",
    "def get_{noun}({noun}, {noun}):",
    "while {noun} != {digit}:",
)
STATEMENT_TEMPLATES = (
    "{noun} = {verb}({noun}, {count});",
    "return {noun}[{digit}]",
    "int {noun} = {page};",
    "// {Adjective} {noun} {link} the {noun}",
    "{noun}.{verb}_{noun}({adjective}={number})",
    'print("{adjective} {noun}", {noun})',
    "$ {verb} --{noun} {surname}.txt",
)
MAX_INDENT_LEVEL = 3


def draw_code(context: TypesetContext) -> None:
    canvas = context.canvas
    rng = context.rng
    page_rng = context.style.get_page_rng("code")
    em = context.clamp_font_size(0.9 * context.em)
    font = get_font(page_rng.choice(find_category_families("monospace")).regular, em)
    has_line_numbers = page_rng.random() < 0.25
    indent_level = 0
    for line_number, baseline in enumerate(context.compute_baselines(em, 1.3), start=1):
        x = 2 * em * indent_level
        if has_line_numbers:
            canvas.draw_text(str(line_number), font.scale_by(0.8), 0, baseline)
            x += 2 * em
        opens_block = indent_level < MAX_INDENT_LEVEL and rng.random() < 0.3
        text = context.text_generator.expand_template(
            rng.choice(BLOCK_TEMPLATES if opens_block else STATEMENT_TEMPLATES)
        )
        while text and x + font.measure_width(text) > canvas.width:
            text = text[:-1]
        canvas.draw_text(text, font, x, baseline)
        if opens_block:
            indent_level += 1
        elif indent_level and rng.random() < 0.4:
            indent_level -= 1
