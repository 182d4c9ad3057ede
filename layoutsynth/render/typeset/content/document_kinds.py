"""List the content kinds of reports, forms and exams."""

from layoutsynth.render.typeset.content import form_controls, questions, source_code
from layoutsynth.render.typeset.content.kind import ContentKind

DOCUMENT_KINDS = (
    ContentKind(name="code", draw=source_code.draw_code, synonyms="code listing algorithm"),
    ContentKind(name="field", draw=form_controls.FormFields(), synonyms="field form keyvalue keyvalueregion"),
    ContentKind(name="checkbox", draw=form_controls.draw_checkboxes, synonyms="checkbox checkboxes tickbox"),
    ContentKind(name="question-text", draw=questions.draw_question_text, synonyms="questiontext stem"),
    ContentKind(name="options", draw=questions.draw_options, synonyms="options option choice"),
    ContentKind(name="signature", draw=form_controls.draw_signature, synonyms="signature"),
)
