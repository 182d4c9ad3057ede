"""A Docling layout plugin. Docling finds this module through its `docling` entry point."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from docling.datamodel.accelerator_options import AcceleratorOptions
from docling.datamodel.base_models import Cluster, LayoutPrediction, Page
from docling.datamodel.document import ConversionResult
from docling.datamodel.pipeline_options import BaseLayoutOptions
from docling.models.base_layout_model import BaseLayoutModel
from docling_core.types.doc import BoundingBox, DocItemLabel
from pydantic import Field

from layoutsynth.errors import InputError

PIXELS_PER_POINT = 2  # the 144 DPI at which `detect` renders a PDF
# The labels that Docling's layout stage accepts.
LAYOUT_LABELS = {
    DocItemLabel.CAPTION, DocItemLabel.CHECKBOX_SELECTED, DocItemLabel.CHECKBOX_UNSELECTED, DocItemLabel.CODE,
    DocItemLabel.DOCUMENT_INDEX, DocItemLabel.FOOTNOTE, DocItemLabel.FORM, DocItemLabel.FORMULA,
    DocItemLabel.KEY_VALUE_REGION, DocItemLabel.LIST_ITEM, DocItemLabel.PAGE_FOOTER, DocItemLabel.PAGE_HEADER,
    DocItemLabel.PICTURE, DocItemLabel.SECTION_HEADER, DocItemLabel.TABLE, DocItemLabel.TEXT,
    DocItemLabel.TITLE,
}  # fmt: skip
# Class names other than the labels' own, including every class of procedural pages.
CLASS_NAMES_BY_LABEL = {
    DocItemLabel.TEXT: (
        "paragraph abstract author reference field question question_text callout text_block marginal_note "
        "drop_capital advertisement"
    ),
    DocItemLabel.PICTURE: (
        "figure image photograph illustration drawing map comic ornament logo stamp signature"
    ),
    DocItemLabel.SECTION_HEADER: "heading headline",
    DocItemLabel.LIST_ITEM: "list options checkbox",
    DocItemLabel.FORMULA: "equation",
    DocItemLabel.PAGE_HEADER: "header",
    DocItemLabel.PAGE_FOOTER: "footer page_number",
}
DEFAULT_LABELS = {
    **{label.value: label for label in LAYOUT_LABELS},
    **{name: label for label, names in CLASS_NAMES_BY_LABEL.items() for name in names.split()},
}


class LayoutsynthOptions(BaseLayoutOptions):
    """The `layout_options` of a Docling pipeline, which also needs `allow_external_plugins=True`."""

    kind: ClassVar[str] = "layoutsynth"

    detector: str | Path = Field(description="A detector's or a run's directory, or base.")
    labels: dict[str, DocItemLabel | None] = Field(
        default_factory=dict,
        description="The Docling label of each class, or None to discard it. Common names need no entry.",
    )
    min_score: float | None = Field(None, ge=0, le=1, description="By default, the detector's threshold.")


class LayoutsynthModel(BaseLayoutModel):
    def __init__(
        self, *, options: LayoutsynthOptions, accelerator_options: AcceleratorOptions, **_unused: object
    ) -> None:
        from layoutsynth.detect import Detector  # Docling imports this module even if it does not use it

        self.options = options
        self.device = "cpu" if accelerator_options.device in ("mps", "xpu") else accelerator_options.device
        self.detector = Detector.load(options.detector)
        self.labels = map_classes(self.detector.metadata.classes, options.labels)

    @classmethod
    def get_options_type(cls) -> type[LayoutsynthOptions]:
        return LayoutsynthOptions

    def predict_layout(self, conv_res: ConversionResult, pages: Sequence[Page]) -> list[LayoutPrediction]:
        return [LayoutPrediction(clusters=self._detect_clusters(page)) for page in pages]

    def _detect_clusters(self, page: Page) -> list[Cluster]:
        is_valid = page._backend is not None and page._backend.is_valid()
        image = page.get_image(scale=PIXELS_PER_POINT) if is_valid else None
        if image is None:
            return []
        [result] = self.detector(image, self.options.min_score, self.device)
        x_scale = page.size.width / result.width
        y_scale = page.size.height / result.height
        clusters = []
        for index, region in enumerate(result.regions):
            if label := self.labels[region.class_name]:
                x0, y0, x1, y1 = region.box
                box = BoundingBox(l=x0 * x_scale, t=y0 * y_scale, r=x1 * x_scale, b=y1 * y_scale)
                clusters.append(Cluster(id=index, label=label, confidence=region.score, bbox=box))
        return clusters


def map_classes(
    classes: Sequence[str], labels: Mapping[str, DocItemLabel | None]
) -> dict[str, DocItemLabel | None]:
    """Return the label of each of `classes`, from `labels` or else from `DEFAULT_LABELS`."""
    if unknown_names := [name for name in labels if name not in classes]:
        raise InputError(f"labels names {unknown_names}, but the detector's classes are {list(classes)}")
    default_labels = {
        name: label
        for name in classes
        if (label := DEFAULT_LABELS.get(name.lower().replace("-", "_").replace(" ", "_")))
    }
    mapping = {**default_labels, **labels}
    accepted_labels = {None, *LAYOUT_LABELS}
    if unmapped_names := [
        name for name in classes if name not in mapping or mapping[name] not in accepted_labels
    ]:
        raise InputError(
            f"labels must map the classes {unmapped_names} to None or to one of "
            f"{', '.join(sorted(label.value for label in LAYOUT_LABELS))}"
        )
    return mapping


def layout_engines() -> dict[str, list[type[BaseLayoutModel]]]:
    """Return the models to register. Docling calls this function by its name."""
    return {"layout_engines": [LayoutsynthModel]}
