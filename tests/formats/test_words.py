import shutil
from dataclasses import replace

import numpy as np
import pypdfium2
import pytest
from matplotlib.figure import Figure
from PIL import Image

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset, write_coco, write_dataset
from layoutsynth.formats.class_directories import read_class_directories
from layoutsynth.formats.unlabelled import read_unlabelled
from layoutsynth.formats.words import with_found_words
from tests.support.format_samples import write_file
from tests.support.forms import write_forms

FILLED_FORM_PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]/DR<</Font<</F 6 0 R>>>>>>>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Annots[4 0 R]/Contents 5 0 R
/Resources<</Font<</F 6 0 R>>>>>> endobj
4 0 obj <</Type/Annot/Subtype/Widget/FT/Tx/T(name)/V(Filled)/F 4/Rect[120 40 220 60]/DA(/F 12 Tf 0 g)>> endobj
5 0 obj <</Length 35>> stream
BT /F 12 Tf 20 45 Td (Name:) Tj ET
endstream endobj
6 0 obj <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> endobj
trailer <</Root 1 0 R>>"""


@pytest.mark.parametrize("rotation", [0, 90, 180])
def test_pdf_word_boxes_match_rendered_pixels(tmp_path, rotation):
    figure = Figure((4, 3))
    figure.text(0.3, 0.6, "Naïve words")
    figure.text(0.01, 0.01, "cropped")
    figure.savefig(tmp_path / "plain.pdf")
    with pypdfium2.PdfDocument(tmp_path / "plain.pdf") as pdf:
        pdf[0].set_rotation(rotation)
        pdf[0].set_cropbox(50, 40, 270, 200)
        pdf.save(tmp_path / "rotated.pdf")
    pages = with_found_words(read_unlabelled([tmp_path / "rotated.pdf"]))
    assert sorted(word[0] for word in pages.words[0]) == ["Naïve", "words"]
    boxes = np.array([word[1:] for word in pages.words[0]])
    ys, xs = np.nonzero(pages.load_image(0)[..., 0] < 128)
    assert [*boxes[:, :2].min(0), *boxes[:, 2:].max(0)] == pytest.approx(
        [xs.min(), ys.min(), xs.max(), ys.max()], abs=3
    )


def test_form_words_do_not_depend_on_an_inherited_media_box(tmp_path):
    media_box = b"/MediaBox[0 0 300 100]"
    (tmp_path / "own.pdf").write_bytes(FILLED_FORM_PDF)
    inherited_pdf = FILLED_FORM_PDF.replace(media_box, b"").replace(b"/Count 1", b"/Count 1" + media_box)
    (tmp_path / "inherited.pdf").write_bytes(inherited_pdf)
    inherited_words, own_words = with_found_words(read_unlabelled([tmp_path])).words
    assert inherited_words == own_words
    assert own_words[0][1] == pytest.approx(2 * 20, abs=3)


def test_form_field_values_are_extracted(tmp_path):
    (tmp_path / "form.pdf").write_bytes(FILLED_FORM_PDF)
    assert [word[0] for word in with_found_words(read_unlabelled([tmp_path])).words[0]] == ["Name:", "Filled"]


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_scan_with_text_overlay_uses_ocr(tmp_path):
    figure = Figure((6, 4))
    figure.figimage(np.array(Image.open(write_forms(tmp_path, 1) / "images/0-0.png").convert("RGB")))
    figure.text(0.01, 0.01, "Scanned")
    figure.savefig(tmp_path / "scan.pdf")
    pages = read_unlabelled([tmp_path / "scan.pdf"])
    [box] = [box for text, *box in with_found_words(pages).words[0] if text == "Order"]
    assert box[:2] == pytest.approx([220 * 1.44, 26 * 1.44], abs=6)


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
@pytest.mark.parametrize("language", ["nonesuch", "eng+nonesuch"])
def test_unknown_language_is_rejected_even_if_no_page_needs_ocr(tmp_path, language):
    (tmp_path / "form.pdf").write_bytes(FILLED_FORM_PDF)
    pages = read_unlabelled([tmp_path])
    assert with_found_words(pages, language="eng+eng").words[0]
    with pytest.raises(InputError, match="no language 'nonesuch'"):
        with_found_words(pages, language=language)


def test_funsd_keeps_entities_with_their_words(tmp_path):
    pages = read_dataset(write_forms(tmp_path, 2))
    assert pages.layouts.count_boxes_per_class() == {"answer": 8, "header": 2, "other": 2, "question": 8}
    assert [word[0] for word in pages.words[0]] == ["Order", "Form"] and all(pages.images)


def test_sroie_words_and_fields_survive_round_trips(tmp_path):
    write_file(tmp_path / "entities/a.txt", '{"total": 5.80}')
    (tmp_path / "box").mkdir()
    (tmp_path / "box/a.txt").write_bytes(
        b"10,20,110,20,110,40,10,40,NO. 1,2 AB\r\n10,50,50,50,50,70,10,70,X\xa3\r\n\r\n"
    )
    pages = read_dataset(tmp_path)
    assert pages.words[0] == [("NO.", 10, 20, 40, 40), ("1,2", 50, 20, 80, 40), ("AB", 90, 20, 110, 40)]
    assert pages.layouts.sizes.tolist() == [[120, 90]]
    assert pages.repairs == {"undecodable_bytes_replaced": 1, "page_sizes_assumed": 1}
    write_coco(pages.take([0, 0]), tmp_path / "coco.json")
    assert read_dataset(tmp_path / "coco.json").fields == [{"total": "5.80"}] * 2
    write_dataset(replace(pages, tags=[["receipt"]]), tmp_path / "parquet", "parquet")
    parquet_corpus = read_dataset(tmp_path / "parquet", classes={"total": "sum"})
    assert (parquet_corpus.tags, parquet_corpus.fields) == ([["receipt"]], [{"sum": "5.80"}])
    write_file(tmp_path / "box/b.txt", "1,1,9,1,9,9,1,9,A")
    with pytest.raises(InputError, match=r"b\.txt has no field file"):
        read_dataset(tmp_path / "box")


def test_class_directories_support_splits_and_renames(tmp_path):
    for name in "train/memo/test_1", "train/form/2", "train/ad/3", "test_set/memo/4":
        (tmp_path / name).parent.mkdir(parents=True)
        Image.new("L", (9, 9)).save(tmp_path / f"{name}.png")
    assert read_class_directories(tmp_path, {"ad": None, "memo": "note"})["train"].tags == [
        ["form"],
        ["note"],
    ]
    assert read_class_directories(tmp_path, {"ad": None}, "test")["test"].file_names == ["memo/4.png"]
    with pytest.raises(InputError, match="is not in a class directory"):
        read_class_directories(tmp_path / "train/memo")


@pytest.mark.parametrize(("name", "page_count", "box_count"), [("funsd", 50, 2332), ("sroie", 347, 18_703)])
def test_published_test_sets_are_read_completely(real_data, name, page_count, box_count):
    corpus = read_dataset(real_data(name), split="test")
    assert (len(corpus), len(corpus.layouts.labels)) == (page_count, box_count)
