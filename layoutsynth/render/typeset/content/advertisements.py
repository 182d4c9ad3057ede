"""Draw advertisements by recursively dividing a box into display lines, pictures, prices and copy."""

from dataclasses import dataclass

from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT, ALIGN_RIGHT
from layoutsynth.render.typeset.context import TypesetContext
from layoutsynth.render.typeset.graphics.drawings import draw_drawing, draw_object_drawing
from layoutsynth.render.typeset.graphics.frames import draw_dashed_outline, draw_frame, draw_outline
from layoutsynth.render.typeset.graphics.lettering import Typeface, draw_display_line, sample_typeface
from layoutsynth.render.typeset.graphics.panel import COLOR_PALETTES, lighten_color
from layoutsynth.render.typeset.graphics.photographs import render_photograph
from layoutsynth.render.typeset.graphics.rectangle import Rectangle
from layoutsynth.render.typeset.graphics.sketch import paste_image
from layoutsynth.render.typeset.line_breaking import draw_lines, parse_markup

DISPLAY_ROW_SCALES = ([1.0], [1.0], [0.5, 1], [1, 0.55], [0.8, 0.8], [0.45, 1, 0.5])
DARK_COLORS = ((20, 20, 20), (170, 25, 35), (15, 60, 130), (20, 95, 60), (80, 35, 110))
MAX_COPY_WIDTH_EMS = 30
MAX_COPY_HEIGHT_EMS = 17


def draw_advertisement(context: TypesetContext, box: Rectangle) -> None:
    rng = context.rng
    has_color = context.style.allows_color_figures and rng.random() < 0.7
    if has_color and rng.random() < 0.6:
        tint = lighten_color(rng.choice(rng.choice(COLOR_PALETTES)), rng.uniform(0.6, 0.88))
        context.canvas.get_background_view(*box)[:] = tint
        box = box.inset(context.em)
    elif rng.random() < 0.78:
        box = draw_frame(context, box)
    elif rng.random() < 0.6:
        for y in (box.top, box.bottom - 2):
            context.canvas.draw_horizontal_rule(box.left, box.right, y, rng.choice([1, 2]))
        box = box.inset(0.6 * context.em)
    is_large = box.min_side > MAX_COPY_WIDTH_EMS * context.em
    composer = _AdvertisementComposer(
        context=context,
        typefaces=[sample_typeface(rng) for _ in range(rng.randint(2, 4))],
        alignment=ALIGN_LEFT if rng.random() < 0.18 else ALIGN_CENTER,
        bar_color=rng.choice(DARK_COLORS) if has_color else DARK_COLORS[0],
        copy_em=round(context.em * rng.choice([1, 1.25, 1.5, 1.8] if is_large else [0.9, 1, 1, 1.25])),
        padding=rng.choice([0, 0, 0.015, 0.03]) * box.min_side,
    )
    composer.draw_all_sections(box)


@dataclass(frozen=True, kw_only=True)
class _AdvertisementComposer:
    context: TypesetContext
    typefaces: list[Typeface]
    alignment: float
    bar_color: tuple[int, int, int]
    copy_em: float
    padding: float  # The white space around each block of the body, in pixels.

    def draw_all_sections(self, box: Rectangle) -> None:
        """Draw a heading, a body and a signature, sometimes beside a picture of the full height."""
        rng = self.context.rng
        em = self.context.em
        if box.width > 16 * em and box.width > 0.7 * box.height and rng.random() < 0.3:
            box = self._draw_side_picture(box)
        display_height = min(
            0.2 * box.width, max(1.2 * em, (box.width * box.height) ** 0.5 * rng.uniform(0.05, 0.15))
        )
        for scale in rng.choice(DISPLAY_ROW_SCALES):
            if box.height > 1.8 * em:
                box = self._draw_display_row(
                    box, max(0.8 * em, min(scale * display_height, 0.45 * box.height))
                )
        if box.height > 5 * em and rng.random() < 0.88:
            signature_height = min(max(2.4 * em, display_height * rng.uniform(0.9, 1.5)), 0.45 * box.height)
            box, signature = box.split_top(box.height - signature_height)
            address = self._draw_display_row(signature.crop(0, 0.1, 1, 1), 0.45 * signature_height)
            draw_display_line(self.context, rng.choice(self.typefaces), address.crop(0.12, 0, 0.88, 1))
        self._draw_body(box)

    def _draw_display_row(self, box: Rectangle, height: float) -> Rectangle:
        """Draw a line of display type at the top of `box`, sometimes reversed, and return the remainder."""
        rng = self.context.rng
        line, remainder = box.split_top(height)
        if height > 1.6 * self.context.em and rng.random() < 0.13:
            self.context.canvas.get_background_view(*line)[:] = self.bar_color
            line = line.inset(0.18 * height)
        margin = rng.choice([0, 0, 0.05, 0.15])
        line = line.crop(margin * 2 * self.alignment, 0, 1 - margin, 1)
        draw_display_line(self.context, rng.choice(self.typefaces), line, self.alignment, max_stretch=1.35)
        return remainder.split_top(max(2, 0.25 * height))[1]

    def _draw_side_picture(self, box: Rectangle) -> Rectangle:
        fraction = min(self.context.rng.uniform(0.3, 0.5), 1.5 * box.height / box.width)
        if self.context.rng.random() < 0.5:
            self._draw_picture(box.crop(0, 0, fraction, 1))
            return box.crop(fraction + 0.03, 0, 1, 1)
        self._draw_picture(box.crop(1 - fraction, 0, 1, 1))
        return box.crop(0, 0, 0.97 - fraction, 1)

    def _draw_body(self, box: Rectangle) -> None:
        rng = self.context.rng
        em = self.copy_em
        if box.height < 0.8 * em or box.width < 2 * em:
            return
        variant = rng.random()
        if variant < 0.14 and box.min_side > 5 * em and box.height < 45 * em and box.width < 3 * box.height:
            self._draw_picture(box)
        elif variant < 0.42 and box.width > 13 * em and 6 * em < box.height < 1.3 * box.width:
            self._draw_body(self._draw_side_picture(box))
        elif box.width > MAX_COPY_WIDTH_EMS * em and box.height < box.width and box.height > 5 * em:
            self._draw_columns(box)
        elif box.height > MAX_COPY_HEIGHT_EMS * em * rng.uniform(0.5, 1):
            upper, lower = box.split_top(box.height * rng.uniform(0.35, 0.6))
            self._draw_body(upper)
            _, lower = lower.split_top(0.6 * em)
            self._draw_body(self._draw_display_row(lower, em * rng.uniform(1, 2.2)))
        else:
            draw_block = rng.choices(
                [
                    self._draw_copy,
                    self._draw_slogans,
                    self._draw_price,
                    self._draw_price_list,
                    self._draw_coupon,
                ],
                [10, 5, 3, 2.5, 0.6],
            )[0]
            draw_block(box.inset(min(self.padding, 0.1 * box.min_side)))

    def _draw_columns(self, box: Rectangle) -> None:
        rng = self.context.rng
        em = self.copy_em
        has_outlines = rng.random() < 0.25
        has_rules = rng.random() < 0.4
        for index, column in enumerate(box.split_columns(rng.randint(2, 3), em)):
            interior = column
            if has_outlines:
                draw_outline(self.context, column, 1)
                interior = column.inset(0.6 * em)
            elif has_rules and index > 0:
                self.context.canvas.draw_vertical_rule(column.left - em / 2, column.top, column.bottom, 1)
            self._draw_body(self._draw_display_row(interior, em * rng.uniform(1, 1.8)))

    def _draw_picture(self, box: Rectangle) -> None:
        context = self.context
        if context.rng.random() < (0.65 if context.style.allows_color_figures else 0.2):
            paste_image(context, render_photograph(context, box, is_cut_out=context.rng.random() < 0.4), box)
        else:
            context.rng.choice([draw_object_drawing, draw_object_drawing, draw_drawing])(context, box)

    def _draw_copy(self, box: Rectangle) -> None:
        context = self.context
        rng = context.rng
        em = self.copy_em
        line_count = max(1, int(box.height / (em * rng.uniform(1.1, 1.45))))
        is_centered = rng.random() < 0.3
        margin = box.width * rng.choice([0, 0, 0.06])
        draw_lines(
            context.canvas,
            parse_markup(context.text_generator.iterate_words(), context.style.body_family, em),
            [line.top + 0.75 * em for line in box.split_rows(line_count, 0)],
            left=box.left + margin,
            right=box.right - margin,
            is_justified=not is_centered,
            alignment=ALIGN_CENTER if is_centered else ALIGN_LEFT,
            last_line_fraction=rng.uniform(0.4, 0.9),
        )

    def _draw_slogans(self, box: Rectangle) -> None:
        while box.height > 0.8 * self.copy_em:
            box = self._draw_display_row(box, self.copy_em * self.context.rng.choice([0.8, 0.9, 1.1, 1.4, 2]))
            _, box = box.split_top(0.25 * self.copy_em)

    def _draw_price(self, box: Rectangle) -> None:
        line, remainder = box.split_top(min(0.3 * box.width, self.copy_em * self.context.rng.uniform(2, 5)))
        typeface = self.typefaces[0]._replace(is_uppercase=False)
        draw_display_line(self.context, typeface, line, text=self._generate_price())
        if remainder.height > self.copy_em:
            self._draw_copy(remainder)

    def _draw_price_list(self, box: Rectangle) -> None:
        typeface = Typeface(self.context.style.body_family.regular)
        price_typeface = Typeface(self.context.style.body_family.bold)
        for row in box.split_rows(max(1, int(box.height / (1.3 * self.copy_em))), 0):
            line, _ = row.split_top(0.95 * self.copy_em)
            draw_display_line(self.context, typeface, line.crop(0, 0, 0.7, 1), ALIGN_LEFT, max_stretch=1)
            draw_display_line(
                self.context,
                price_typeface,
                line.crop(0.75, 0, 1, 1),
                ALIGN_RIGHT,
                text=self._generate_price(),
            )

    def _draw_coupon(self, box: Rectangle) -> None:
        em = self.copy_em
        draw_dashed_outline(self.context, box, 1, max(em, 4))
        fields = self._draw_display_row(box.inset(0.6 * em), 1.2 * em)
        for row in fields.split_rows(max(1, int(fields.height / (1.8 * em))), 0):
            self.context.canvas.draw_horizontal_rule(row.left, row.right, row.bottom - 1, 0.7)
            label, _ = row.crop(0, 0.3, 0.3, 1).split_top(0.9 * em)
            draw_display_line(self.context, self.typefaces[0], label, ALIGN_LEFT)

    def _generate_price(self) -> str:
        template = self.context.rng.choice(
            ["${digit}.{digit}5", "${count}.00", "{count}c", "${count}", "{digit}0%", "£{count}"]
        )
        return self.context.text_generator.expand_template(template)
