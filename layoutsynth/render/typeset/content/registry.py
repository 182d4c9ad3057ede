"""List the content kinds, and map class names to them."""

import re
from collections.abc import Iterable

from layoutsynth.render.typeset.content import equations, figures, headings, lists, tables, text
from layoutsynth.render.typeset.content.display_kinds import DISPLAY_KINDS
from layoutsynth.render.typeset.content.document_kinds import DOCUMENT_KINDS
from layoutsynth.render.typeset.content.kind import ContentKind

KINDS = {
    kind.name: kind
    for kind in (
        ContentKind(name="equation", draw=equations.draw_equation, synonyms="equation formula math"),
        ContentKind(
            name="figure",
            draw=figures.draw_figure,
            synonyms="figure picture image graphic illustration chart plot diagram",
            is_image=True,
        ),
        ContentKind(
            name="heading",
            draw=headings.draw_heading,
            synonyms="sectionheader sectiontitle paragraphtitle heading section subheading subtitle "
            "subsection",
        ),
        ContentKind(name="title", draw=headings.draw_title, synonyms="title"),
        ContentKind(name="author", draw=headings.draw_author_block, synonyms="author affiliation byline"),
        ContentKind(
            name="header",
            draw=headings.draw_running_head,
            synonyms="header runninghead date",
        ),
        ContentKind(
            name="page-number",
            draw=headings.draw_page_number,
            synonyms="pagenum pagenumber pageno folio colnum sig signaturemark number",
        ),
        ContentKind(name="table", draw=tables.draw_table, synonyms="table tabular", match_priority=-1),
        ContentKind(
            name="paragraph",
            draw=text.draw_paragraph,
            synonyms="paragraph text body prose content",
            match_priority=-2,
        ),
        ContentKind(name="abstract", draw=text.draw_abstract, synonyms="abstract summary"),
        ContentKind(
            name="caption",
            draw=text.draw_figure_caption,
            synonyms="caption legend figuretitle tabletitle charttitle",
        ),
        ContentKind(name="footnote", draw=text.draw_footnotes, synonyms="footnote endnote note"),
        ContentKind(
            name="list",
            draw=lists.draw_list,
            synonyms="list enumeration toc tableofcontent index",
            match_priority=-1,
        ),
        ContentKind(name="item", draw=lists.draw_list_item, synonyms="listitem item bullet"),
        ContentKind(name="reference", draw=lists.draw_references, synonyms="reference bibliography citation"),
        ContentKind(
            name="marginal-note", draw=text.draw_sidebar, synonyms="marginalnote marginalia sidenote"
        ),
        ContentKind(name="footer", draw=headings.draw_running_head, synonyms="footer catch catchword"),
        ContentKind(name="text-block", draw=text.draw_paragraph, synonyms="textblock", is_group=True),
        ContentKind(
            name="question", draw=text.draw_paragraph, synonyms="question", match_priority=-2, is_group=True
        ),
        ContentKind(name="callout", draw=text.draw_paragraph, synonyms="callout sidebar", is_group=True),
        *DOCUMENT_KINDS,
        *DISPLAY_KINDS,
    )
}
_KINDS_BY_SYNONYM = {synonym: kind for kind in KINDS.values() for synonym in kind.synonyms.split()}


def find_kind_by_name(class_name: str) -> str | None:
    """Return the content kind that `class_name` denotes, ignoring case, separators and plurals.

    A match of the whole name takes precedence. Among words of equal priority the last one wins, so that
    "figure caption" is a caption.
    """
    camel_case_split = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", class_name)
    words = re.findall(r"[a-z]+", camel_case_split.lower())
    matches = _look_up_synonyms(["".join(words)]) or _look_up_synonyms(reversed(words))
    if not matches:
        return None
    return max(matches, key=lambda kind: kind.match_priority).name


def _look_up_synonyms(words: Iterable[str]) -> list[ContentKind]:
    kinds = (_KINDS_BY_SYNONYM.get(word) or _KINDS_BY_SYNONYM.get(word.removesuffix("s")) for word in words)
    return [kind for kind in kinds if kind]
