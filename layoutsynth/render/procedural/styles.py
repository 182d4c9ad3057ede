"""Choose the fonts, the text and the style of a planned page."""

from dataclasses import replace
from random import Random

from layoutsynth.render.procedural.plan import PagePlan, Region
from layoutsynth.render.typeset.fonts import FontFamily, find_category_families
from layoutsynth.render.typeset.page_style import PageStyle, sample_page_style
from layoutsynth.render.typeset.pseudo_text import sample_pseudo_words
from layoutsynth.render.typeset.resources import TypesetResources
from layoutsynth.render.typeset.text_generator import TextGenerator

OTHER_SCRIPT_PROBABILITY = 0.06


class PageStyler:
    def __init__(self, plan: PagePlan, resources: TypesetResources, rng: Random) -> None:
        style = sample_page_style(
            page_size=plan.size,
            paragraph_boxes=[],
            font_families=resources.font_families,
            source_style=None,
            mathematical_probability=1 if plan.style.get("is_mathematical") else 0,
            rng=rng,
        )
        self._resources = resources
        self._style = style
        if plan.body_font_category:
            style = _replace_body_family(style, self._select_family(plan.body_font_category))
        if plan.heading_font_category:
            heading_family = self._select_family(plan.heading_font_category)
            style = replace(style, heading_family=heading_family)
        self._style = replace(style, em=plan.em, leading=plan.leading, **plan.style)
        uses_other_script = rng.random() < OTHER_SCRIPT_PROBABILITY
        words = sample_pseudo_words(rng) if uses_other_script else resources.custom_words
        self.text_generator = TextGenerator(words, style.is_mathematical, rng)

    def get_region_style(self, region: Region) -> PageStyle:
        style = replace(self._style, em=self._style.em * region.font_scale, **region.style)
        if region.font_category is None:
            return style
        family = self._select_family(region.font_category)
        return replace(style, body_family=family, heading_family=family, caption_family=family)

    def _select_family(self, category: str) -> FontFamily:
        """Return the family of `category` for this page. Custom fonts replace the serif and sans fonts."""
        families = find_category_families(category)
        if category in ("serif", "sans"):
            is_sans_serif = category == "sans"
            text_families = self._resources.font_families
            families = [
                family for family in text_families if family.is_sans_serif == is_sans_serif
            ] or text_families
        return self._style.get_page_rng(category).choice(families)


def _replace_body_family(style: PageStyle, family: FontFamily) -> PageStyle:
    """Use `family` for body text, and for headings and captions if they were set in the body font."""
    return replace(
        style,
        body_family=family,
        heading_family=family if style.heading_family == style.body_family else style.heading_family,
        caption_family=family if style.caption_family == style.body_family else style.caption_family,
    )
