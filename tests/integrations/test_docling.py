import numpy as np
import pytest
from PIL import Image

from layoutsynth import InputError, read_dataset
from layoutsynth.render.procedural.registry import CLASSES
from tests.support.striped_pages import write_striped_dataset

pytest.importorskip("docling")

from docling.datamodel.base_models import InputFormat
from docling.datamodel.pipeline_options import PdfPipelineOptions
from docling.document_converter import DocumentConverter, PdfFormatOption
from docling_core.types.doc import DocItemLabel

from layoutsynth.integrations.docling import LayoutsynthOptions, map_classes


def test_docling_converts_a_pdf_with_the_detector(released_models, tmp_path):
    pages = read_dataset(write_striped_dataset(tmp_path / "data", 1))
    Image.fromarray(pages.load_image(0)).save(tmp_path / "page.pdf")  # one pixel per point
    layout_options = LayoutsynthOptions(detector=released_models / "trained-detector", labels={"text": None})
    options = PdfPipelineOptions(
        allow_external_plugins=True, layout_options=layout_options, do_ocr=False, do_table_structure=False
    )
    converter = DocumentConverter(format_options={InputFormat.PDF: PdfFormatOption(pipeline_options=options)})
    document = converter.convert(tmp_path / "page.pdf").document
    page_height = pages.layouts.sizes[0, 1]
    boxes = [picture.prov[0].bbox.to_top_left_origin(page_height).as_tuple() for picture in document.pictures]
    expected_boxes = pages.layouts.boxes[pages.layouts.labels == pages.layouts.classes.index("figure")]
    np.testing.assert_allclose(boxes, expected_boxes, atol=10)


def test_explicit_labels_override_the_defaults():
    assert map_classes(["Page-header", "figure"], {"figure": DocItemLabel.TABLE}) == {
        "Page-header": DocItemLabel.PAGE_HEADER,
        "figure": DocItemLabel.TABLE,
    }


@pytest.mark.parametrize("labels", [{}, {"stamp": DocItemLabel.GRADING_SCALE}, {"stamp": None, "stmp": None}])
def test_invalid_label_maps_are_rejected(labels):
    with pytest.raises(InputError, match="stamp"):
        map_classes(["stamp"], labels)


def test_every_class_of_the_base_detector_has_a_default_label():
    assert set(map_classes(CLASSES, {})) == set(CLASSES)
