"""List the page families and the classes that they label."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from layoutsynth.render.procedural.degradation_weights import (
    BORN_DIGITAL,
    MODERN_BOOK,
    NEWSPRINT,
    OFFICE_PAPER,
    OLD_BOOK,
    DegradationWeights,
)
from layoutsynth.render.procedural.families import (
    articles,
    books,
    exams,
    forms,
    historical,
    magazines,
    newspapers,
    reports,
    slides,
)
from layoutsynth.render.procedural.plan import PagePlan

CLASSES = (
    "paragraph", "title", "heading", "abstract", "author", "list", "table", "figure", "caption", "equation",
    "reference", "footnote", "header", "page-number", "code", "field", "checkbox", "question-text", "options",
    "signature", "headline", "advertisement", "photograph", "drawing", "map", "comic", "ornament", "logo",
    "stamp", "drop-capital", "marginal-note", "footer", "text-block", "question", "callout",
)  # fmt: skip
LABELS_BY_KIND = {kind: label for label, kind in enumerate(CLASSES)}


@dataclass(frozen=True, kw_only=True)
class PageFamily:
    plan_page: Callable[[Random, bool], PagePlan]
    degradation_weights: DegradationWeights
    portrait_weight: float
    landscape_weight: float = 0


FAMILIES = {
    "articles": PageFamily(
        plan_page=articles.plan_article_page, degradation_weights=BORN_DIGITAL, portrait_weight=30
    ),
    "exams": PageFamily(plan_page=exams.plan_exam_page, degradation_weights=OFFICE_PAPER, portrait_weight=15),
    "newspapers": PageFamily(
        plan_page=newspapers.plan_newspaper_page,
        degradation_weights=NEWSPRINT,
        portrait_weight=14,
        landscape_weight=3,
    ),
    "magazines": PageFamily(
        plan_page=magazines.plan_magazine_page,
        degradation_weights=BORN_DIGITAL,
        portrait_weight=4,
        landscape_weight=7,
    ),
    "books": PageFamily(
        plan_page=books.plan_book_page,
        degradation_weights=MODERN_BOOK,
        portrait_weight=10,
        landscape_weight=14,
    ),
    "historical": PageFamily(
        plan_page=historical.plan_historical_page,
        degradation_weights=OLD_BOOK,
        portrait_weight=9,
        landscape_weight=10,
    ),
    "reports": PageFamily(
        plan_page=reports.plan_report_page,
        degradation_weights=BORN_DIGITAL,
        portrait_weight=8,
        landscape_weight=14,
    ),
    "forms": PageFamily(
        plan_page=forms.plan_form_page,
        degradation_weights=OFFICE_PAPER,
        portrait_weight=8,
        landscape_weight=10,
    ),
    "slides": PageFamily(
        plan_page=slides.plan_slide_page,
        degradation_weights=BORN_DIGITAL,
        portrait_weight=0,
        landscape_weight=42,
    ),
}


def sample_family(rng: Random, is_landscape: bool) -> PageFamily:
    families = list(FAMILIES.values())
    weights = [family.landscape_weight if is_landscape else family.portrait_weight for family in families]
    return rng.choices(families, weights)[0]
