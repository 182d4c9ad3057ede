"""Add the blocks of a structured document to a column flow, in one house style."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from random import Random

from layoutsynth.render.procedural.column_flow import ColumnFlow
from layoutsynth.render.procedural.house_style import HeadingFormat, HouseStyle
from layoutsynth.render.procedural.plan import Group, Region, inset_box
from layoutsynth.render.slots import ALIGN_CENTER, ALIGN_LEFT
from layoutsynth.render.typeset.content.entries import EntryList
from layoutsynth.render.typeset.content.lists import LIST_MARKER_FORMATS
from layoutsynth.render.typeset.content.styled_text import FontStyle, TextBlock

THEOREM_NAMES = ("Theorem", "Lemma", "Proposition", "Corollary", "Definition", "Remark", "Example")
REFERENCE_MARKER_FORMATS = ("[{number}]",) * 5 + (
    "{number}.",
    "{number}.",
    "",
    "",
    "[{capital}{letter}{number}]",
)
CALLOUT_COLORS = ((235, 235, 235), (225, 236, 248), (255, 246, 214), (228, 243, 228), (250, 230, 228))
TALL_ROW_HEIGHT_EMS = 2.75
SHORT_ROW_HEIGHT_EMS = 1.5


@dataclass(frozen=True)
class DocumentWriter:
    flow: ColumnFlow
    style: HouseStyle
    rng: Random

    def fill_columns(self, block_weights: Mapping[Callable[[], object], float]) -> None:
        """Call random functions of `block_weights` until the columns are full."""
        while self.flow.reserve_height(self.flow.plan.em):
            self.rng.choices(list(block_weights), list(block_weights.values()))[0]()

    def add_gap(self, height_ems: float) -> None:
        self.flow.add_space(height_ems * self.flow.plan.em)

    def sample_line_count(self, mean_length_ems: float) -> int:
        """Return the number of lines of a text whose length has a gamma distribution."""
        length_ems = self.rng.gammavariate(1.8, mean_length_ems / 1.8)
        return 1 + int(length_ems * self.flow.plan.em / self.flow.width)

    def add_text_block(self, block: TextBlock, line_count: int) -> list[Region]:
        """Add a paragraph, whose parts in later columns have no prefix and no indent."""
        min_fraction = 0.3 if line_count == 1 and block.prefix else 0.1
        block = replace(block, formula_probability=self.style.formula_probability)
        last_line_fraction = min(self.rng.uniform(min_fraction, 1.05), 1)
        regions = self.flow.add_text("paragraph", line_count)
        for region in regions:
            if region is regions[-1] and not self.flow.is_full:
                region.draw = replace(block, last_line_fraction=last_line_fraction)
            else:
                region.draw = replace(block, end_punctuation="", has_end_mark=False)
            block = replace(block, prefix="", indent_ems=0)
        return regions

    def add_paragraph(self, mean_length_ems: float = 210, is_indented: bool = True) -> list[Region]:
        self.add_gap(self.style.paragraph_gap_ems)
        is_continuation = self.flow.y == self.flow.top and self.rng.random() < 0.6
        block = TextBlock(indent_ems=self.style.indent_ems if is_indented and not is_continuation else 0)
        return self.add_text_block(block, self.sample_line_count(mean_length_ems))

    def add_run_in_paragraph(self) -> None:
        self.add_gap(self.style.display_gap_ems)
        prefix = self.rng.choice(["", "", "{digit}.{digit}. "]) + "{Adjective} {noun}."
        block = TextBlock(prefix=prefix, prefix_style=self.rng.choice([FontStyle.BOLD, FontStyle.ITALIC]))
        self.add_text_block(block, self.sample_line_count(200))

    def add_heading(self, heading: HeadingFormat, template: str = "") -> None:
        """Add a heading, which is unnumbered if it has a `template`."""
        rng = self.rng
        flow = self.flow
        text = heading.text
        is_narrow = flow.width < 30 * flow.plan.em
        if template:
            text = replace(text, template=template, number="")
        elif rng.random() < (0.14 if is_narrow else 0.04):
            text = replace(text, line_count=2, last_line_fraction=rng.uniform(0.2, 0.7))
        elif rng.random() < 0.2:
            text = replace(text, last_line_fraction=rng.uniform(0.45, 0.95))
        self.add_gap(self.style.heading_gap_ems * rng.uniform(0.7, 1.1))
        height = heading.font_scale * flow.plan.em * (1.2 * text.line_count - 0.2)
        flow.reserve_height(height + 3 * flow.plan.line_pitch)
        flow.add_block(
            "heading", height, draw=text, font_scale=heading.font_scale, alignment=heading.alignment
        )
        self.add_gap(max(0.5 * self.style.heading_gap_ems - self.style.paragraph_gap_ems, 0))

    def add_section(self) -> None:
        is_subsection = self.rng.random() < 0.5
        self.add_heading(self.style.subsection if is_subsection else self.style.section)
        if not is_subsection and self.rng.random() < 0.2:
            self.add_gap(-0.6 * self.style.heading_gap_ems)
            self.add_heading(self.style.subsection)
        self.add_paragraph(is_indented=self.style.section.alignment == ALIGN_CENTER)

    def add_equation(self) -> Region | None:
        rng = self.rng
        flow = self.flow
        row_count = rng.choices([1, 2, 3, 4, 6], [68, 18, 8, 4, 2])[0]
        is_array = rng.random() < 0.07
        row_height_ems = TALL_ROW_HEIGHT_EMS if rng.random() < 0.6 else SHORT_ROW_HEIGHT_EMS
        if is_array:
            row_count = rng.randint(2, 4)
            row_height_ems = SHORT_ROW_HEIGHT_EMS
        is_wide = row_count > 1 or flow.width < 30 * flow.plan.em
        equation = replace(
            self.style.equation,
            row_count=row_count,
            is_array=is_array,
            width_fraction=rng.uniform(0.45, 1) if is_wide else rng.triangular(0.15, 1, 0.4),
            numbers_each_row=rng.random() < 0.25,
        )
        if rng.random() > self.style.numbered_equation_probability:
            equation = replace(equation, number_template="")
        self.add_gap(self.style.display_gap_ems * rng.uniform(0.1, 1))
        region = flow.add_block("equation", row_count * row_height_ems * flow.plan.em, draw=equation)
        self.add_gap(self.style.display_gap_ems * rng.uniform(0.5, 1))
        return region

    def add_derivation(self) -> None:
        """Add equations with short paragraphs between them."""
        self.add_paragraph(110)
        for _ in range(self.rng.randint(1, 4)):
            self.add_equation()
            if self.rng.random() < 0.15:
                self.flow.add_lines(
                    "paragraph", 1, width_fraction=self.rng.uniform(0.08, 0.25), draw=TextBlock()
                )
            else:
                self.add_text_block(TextBlock(), self.sample_line_count(self.rng.choice([25, 60, 110])))

    def add_theorem(self) -> None:
        rng = self.rng
        self.add_gap(self.style.display_gap_ems)
        block = TextBlock(
            prefix=rng.choice(THEOREM_NAMES) + rng.choice([" {count}.", " {digit}.{digit}."]),
            prefix_style=self.style.theorem_prefix_style,
            body_style=FontStyle.ITALIC if rng.random() < 0.7 else FontStyle.REGULAR,
        )
        self.add_text_block(block, self.sample_line_count(80))
        if rng.random() < 0.35:
            self.add_equation()
            self.add_text_block(replace(block, prefix=""), self.sample_line_count(30))
        elif rng.random() < 0.2:
            self.add_list(block.body_style)
        self.add_gap(self.style.display_gap_ems)
        if rng.random() < 0.55:
            proof = TextBlock(prefix="Proof.", prefix_style=FontStyle.ITALIC, has_end_mark=rng.random() < 0.6)
            self.add_text_block(proof, self.sample_line_count(140))
            self.add_gap(self.style.display_gap_ems)

    def add_list(self, font_style: FontStyle = FontStyle.REGULAR) -> Region | None:
        rng = self.rng
        flow = self.flow
        em = flow.plan.em
        mean_length_ems = rng.choice([5, 5, 25, 40, 60, 110])
        entry_count = rng.choice([1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 8])
        entries = EntryList(
            line_counts=[self.sample_line_count(mean_length_ems) for _ in range(entry_count)],
            marker_format=rng.choice(LIST_MARKER_FORMATS),
            first_index=rng.choice([0, 0, 0, 0, 2]),
            gap_ems=rng.choice([0, 0, 0.3, 0.6, 0.8, 1]),
            marker_gap_ems=rng.uniform(0.4, 0.8),
            has_hanging_indent=rng.random() < 0.92,
            font_style=font_style,
            run_in_style=rng.choice([None] * 8 + [FontStyle.BOLD, FontStyle.ITALIC]),
            formula_probability=self.style.formula_probability * rng.choice([1, 4]),
            max_single_line_fraction=rng.uniform(0.35, 1) if mean_length_ems < 10 else 1,
        )
        gap_ems = max(entries.gap_ems, rng.uniform(0.15, 0.7))
        self.add_gap(gap_ems)
        if not flow.reserve_height(2 * flow.plan.line_pitch):
            return None
        height = flow.plan.compute_text_height(sum(entries.line_counts))
        height = min(height + (entry_count - 1) * entries.gap_ems * em, flow.remaining_height)
        indent = rng.choice([0, 0.5, 1, 1.2, 1.5, 2.2]) * em if entries.has_hanging_indent else 0
        region = flow.add_block("list", height, indent=indent, draw=entries)
        self.add_gap(gap_ems)
        return region

    def add_introduced_list(self) -> None:
        self.add_paragraph(80)
        self.add_list()

    def add_references(self, height: float) -> None:
        """Add `height` pixels of bibliography entries, as one region per column."""
        rng = self.rng
        flow = self.flow
        mean_line_count = rng.uniform(35, 85) * flow.plan.em / flow.width
        entries = EntryList(
            line_counts=[1 + int(mean_line_count * rng.uniform(0.4, 1.4)) for _ in range(20)],
            marker_format=rng.choice(REFERENCE_MARKER_FORMATS),
            first_index=rng.choice([0, rng.randrange(60)]),
            gap_ems=rng.choice([0, 0, 0.3, 0.6, 0.9]),
            is_bibliography=True,
        )
        while height > flow.plan.em and flow.reserve_height(2 * flow.plan.line_pitch):
            part_height = min(height, flow.remaining_height)
            flow.add_block("reference", part_height, draw=entries, font_scale=self.style.small_text_scale)
            height -= part_height

    def add_caption(self, prefix: str, line_count: int) -> None:
        style = self.style
        is_short = line_count == 1
        caption = TextBlock(
            prefix=prefix,
            prefix_style=style.caption_prefix_style,
            last_line_fraction=self.rng.uniform(0.35 if is_short else 0.15, 1),
            alignment=ALIGN_CENTER if is_short and self.rng.random() < 0.8 else ALIGN_LEFT,
            uses_caption_font=True,
        )
        self.flow.add_block(
            "caption",
            self._compute_caption_height(line_count),
            draw=caption,
            font_scale=style.small_text_scale,
            style={"leading": style.small_text_leading},
        )

    def add_figure(self) -> None:
        width_fraction = min(self.rng.uniform(0.45, 1.2), 1)
        if self.flow.width < 30 * self.flow.plan.em:
            width_fraction = max(width_fraction, 0.8)
        aspect_ratio = self.rng.triangular(0.25, 1.15, 0.6)
        height = min(aspect_ratio * width_fraction * self.flow.width, 0.55 * self.flow.plan.size[1])
        self._add_float("figure", height, width_fraction, is_caption_above=False)

    def add_table(self) -> None:
        height = self.flow.plan.em * (3 + self.rng.gammavariate(2, 4.5))
        is_narrow = self.flow.width < 30 * self.flow.plan.em
        width_fraction = min(self.rng.uniform(0.7 if is_narrow else 0.4, 1.2), 1)
        self._add_float("table", height, width_fraction, is_caption_above=self.rng.random() < 0.6)

    def add_code(self) -> None:
        self.add_gap(self.style.display_gap_ems + 0.4)
        code = self.flow.add_lines("code", self.rng.randint(3, 14), indent=self.rng.choice([0, 15]))
        if code and self.rng.random() < 0.4:
            self.flow.plan.add_fill(inset_box(code.box, -0.3 * self.flow.plan.em), CALLOUT_COLORS[0])
        self.add_gap(self.style.display_gap_ems + 0.4)

    def add_callout(self) -> None:
        """Add a framed or tinted box around a heading, paragraphs or a list."""
        rng = self.rng
        flow = self.flow
        padding = rng.uniform(0.4, 1) * flow.plan.em
        self.add_gap(1)
        height = rng.uniform(4, 15) * flow.plan.line_pitch
        if not flow.reserve_height(height + 2 * padding):
            return
        box = flow.left, flow.y, flow.right, flow.y + height + 2 * padding
        writer = replace(self, flow=ColumnFlow(flow.plan, [inset_box(box, padding)]))
        first_index = len(flow.plan.regions)
        if rng.random() < 0.6:
            writer.add_heading(
                self.style.subsection, rng.choice(["Note", "Instructions", "{Adjective} {noun}"])
            )
        writer.fill_columns({writer.add_paragraph: 2, writer.add_list: 1})
        is_tinted = rng.random() < 0.55
        group = Group(
            kind="callout",
            children=flow.plan.regions[first_index:],
            padding=padding,
            frame_thickness=rng.choice([0, 0, 1] if is_tinted else [0.7, 1, 2]),
            fill_color=rng.choice(CALLOUT_COLORS) if is_tinted else None,
            min_box=(flow.left, flow.y, flow.right, flow.y + padding),
        )
        flow.plan.groups.append(group)
        flow.y = box[3] + flow.plan.em

    def _compute_caption_height(self, line_count: int) -> float:
        height_ems = 1 + (line_count - 1) * self.style.small_text_leading
        return height_ems * self.style.small_text_scale * self.flow.plan.em

    def _add_float(self, kind: str, height: float, width_fraction: float, is_caption_above: bool) -> None:
        """Add a figure or a table with its caption, unless the rest of the column is too short."""
        flow = self.flow
        em = flow.plan.em
        line_count = min(self.sample_line_count(self.rng.choice([15, 60, 130])), 12)
        gap_ems = self.rng.uniform(0.5, 1.6)
        caption_height = self._compute_caption_height(line_count) + (gap_ems + 3) * em
        height = min(height, flow.remaining_height - caption_height)
        if height < (8 if kind == "figure" else 4) * em:
            return
        prefix = self.style.figure_prefix if kind == "figure" else self.style.table_prefix
        self.add_gap(1.2)
        if is_caption_above:
            self.add_caption(prefix, line_count)
            self.add_gap(gap_ems - 0.3)
        flow.add_block(kind, height, width_fraction=width_fraction, alignment=ALIGN_CENTER)
        if not is_caption_above:
            self.add_gap(gap_ems)
            self.add_caption(prefix, line_count)
        self.add_gap(self.rng.uniform(1, 2.4))
