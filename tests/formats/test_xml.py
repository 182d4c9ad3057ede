"""Pascal VOC, PAGE, ALTO and Magazine."""

import re
from collections import Counter

import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset, read_splits
from tests.support.format_samples import (
    PAGES,
    SIZE_XML,
    encode_voc,
    get_page_annotations,
    save_images,
    write_file,
)


def encode_page_xml(name, boxes):
    region = (
        '<TextRegion custom="readingOrder {{index:0;}} structure {{type:{0};}}">'
        '<Coords points="{1},{2} {3},{2} {3},{4}"/>'
        '<TextLine><Coords points="0,0 1,1"/></TextLine></TextRegion>'
    )
    return wrap_page_regions("".join(region.format(*row) for row in boxes), name)


def wrap_page_regions(regions, name="a.png"):
    page = f'<Page imageFilename="{name}" imageWidth="200" imageHeight="400">{regions}</Page>'
    return f'<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15">{page}</PcGts>'


def encode_alto(name, boxes):
    tags = "".join(f'<OtherTag ID="BT{index}" LABEL="{box[0]}"/>' for index, box in enumerate(boxes))
    block = (
        '<TextBlock TAGREFS="BT{0}"><Shape><Polygon POINTS="{2} {3} {4} {3} {4} {5}"/></Shape></TextBlock>'
    )
    return wrap_alto_blocks("".join(block.format(index, *box) for index, box in enumerate(boxes)), tags, name)


def wrap_alto_blocks(blocks, tags="", name="a.png", unit="pixel", size=(200, 400)):
    return (
        '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">'
        f"<Description><MeasurementUnit>{unit}</MeasurementUnit>"
        f"<sourceImageInformation><fileName>{name}</fileName></sourceImageInformation></Description>"
        f'<Tags>{tags}</Tags><Layout><Page WIDTH="{size[0]}" HEIGHT="{size[1]}">'
        f"<PrintSpace>{blocks}</PrintSpace></Page></Layout></alto>"
    )


def encode_magazine(name, boxes):
    element = '<element label="{0}" polygon_x="{1} {3} {3} {1}" polygon_y="{2} {2} {4} {4}"/>'
    layout = "".join(element.format(*row) for row in boxes)
    return f"<annotation><filename>{name}</filename>{SIZE_XML}<layout>{layout}</layout></annotation>"


def write_pages(directory, encode):
    for name, boxes in PAGES.items():
        write_file(directory / name.replace(".png", ".xml"), encode(name, boxes))
    return directory


@pytest.mark.parametrize("encode", [encode_voc, encode_page_xml, encode_alto, encode_magazine])
class TestEachFormat:
    def test_reads_without_images(self, tmp_path, encode):
        write_file(tmp_path / "mets.xml", "<mets/>")
        corpus = read_dataset(write_pages(tmp_path, encode))
        assert (get_page_annotations(corpus), corpus.repairs) == (PAGES, {})

    @pytest.mark.parametrize("subdirectory", ["", "page"])
    def test_file_names_keep_document_directories(self, tmp_path, encode, subdirectory):
        for gray_level, directory in enumerate(["export/train/one", "export/train/two", "export/test/three"]):
            write_pages(tmp_path / directory / subdirectory, encode)
            save_images(tmp_path / directory, gray_level=gray_level)
        corpus = read_dataset(tmp_path, split="all")
        assert corpus.file_names == [f"{book}/{name}" for book in ("one", "two", "three") for name in PAGES]
        assert [corpus.load_image(index)[0, 0, 0] for index in (0, 2, 4)] == [0, 1, 2]
        assert read_dataset(tmp_path, split="test").file_names == corpus.file_names[4:]
        assert corpus.repairs == {}

    def test_two_versions_are_read_only_separately(self, tmp_path, encode):
        save_images(tmp_path / "images")
        for version in ("raw", "corrected"):
            assert all(read_dataset(write_pages(tmp_path / version, encode)).images)
        with pytest.raises(InputError, match=r"corrected/a\.xml and .*raw/a\.xml both describe"):
            read_dataset(tmp_path)

    def test_entity_declarations_are_rejected(self, tmp_path, encode):
        text = '<!DOCTYPE x [<!ENTITY e "text">]>' + encode("a.png", [("&e;", 1, 2, 30, 40)])
        with pytest.raises(InputError, match="entities"):
            read_dataset(write_file(tmp_path / "a.xml", text))

    def test_corrupt_file_is_not_skipped(self, tmp_path, encode):
        write_file(write_pages(tmp_path, encode) / "c.xml", "")
        with pytest.raises(InputError, match=r"c\.xml is not valid XML"):
            read_dataset(tmp_path)

    def test_nan_coordinate_is_rejected(self, tmp_path, encode):
        with pytest.raises(InputError, match=r"a\.xml, .* 1: .*NaN"):
            read_dataset(write_file(tmp_path / "a.xml", encode("a.png", [("text", 1, 2, "nan", 40)])))


def test_voc_uses_image_sets_and_ignores_stale_file_names(tmp_path):
    write_pages(tmp_path / "Annotations", lambda _, boxes: encode_voc("b.png", boxes))
    save_images(tmp_path / "JPEGImages")
    for name, text in {"trainval": "a\nb\n", "val": "b\r\n", "text_test": "a 1\n"}.items():
        write_file(tmp_path / "ImageSets" / "Main" / f"{name}.txt", text)
    splits = {name: get_page_annotations(part) for name, part in read_splits(tmp_path).items()}
    assert splits == {"train": {"a.png": PAGES["a.png"]}, "val": {"b.png": PAGES["b.png"]}}


def test_voc_applies_cvat_rotation(tmp_path):
    rotation_xml = (
        "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes></object>"
    )
    text = encode_voc("a.png", [("text", 40, 90, 160, 110)]).replace("</object>", rotation_xml)
    assert get_page_annotations(read_dataset(write_file(tmp_path / "a.xml", text))) == {
        "a.png": [("text", 90, 40, 110, 160)]
    }


def test_page_xml_reads_classes_and_words_and_skips_cells(tmp_path):
    coords = '<Coords><Point x="1" y="2"/><Point x="30" y="40"/></Coords>'
    word = f"<TextLine><Word>{coords}<TextEquiv><Unicode>Hi</Unicode></TextEquiv></Word></TextLine>"
    regions = (
        f'<TextRegion type="heading">{coords}{word}</TextRegion>'
        f'<GraphicRegion type="stamp">{coords}</GraphicRegion>'
        f"<TableRegion>{coords}<TextRegion>{coords}</TextRegion></TableRegion>"
        f'<TextRegion type="other" custom="structure {{id:a; type:side\\u0020note;}}">{coords}</TextRegion>'
    )
    write_file(tmp_path / "page" / "a.xml", wrap_page_regions(regions))
    save_images(tmp_path)
    corpus = read_dataset(tmp_path / "page")
    assert [box[0] for box in get_page_annotations(corpus)["a.png"]] == [
        "heading",
        "graphic",
        "table",
        "side note",
    ]
    assert corpus.words[0] == [("Hi", 1, 2, 30, 40)] and all(corpus.images)


def test_missing_size_is_estimated_only_on_request(tmp_path):
    text = encode_voc("a.png", [("text", 10, 20, 1500, 40)]).replace(">200<", ">0<")
    path = write_file(tmp_path / "a.xml", text)
    corpus = read_splits(path, assume_sizes=True)["train"]
    assert (corpus.layouts.sizes.tolist(), corpus.repairs) == ([[1510, 60]], {"page_sizes_assumed": 1})
    with pytest.raises(InputError, match="its images are required"):
        read_dataset(path)


@pytest.mark.parametrize(
    "text",
    [
        wrap_page_regions('<TextRegion><TextLine><Coords points="1,1 9,9"/></TextLine></TextRegion>'),
        wrap_page_regions('<TextRegion><Coords points=""/></TextRegion>'),
        wrap_alto_blocks('<TextBlock ID="eSc_dummyblock_"><TextLine HPOS="1"/></TextBlock>'),
    ],
)
def test_region_without_coordinates_is_dropped(tmp_path, text):
    corpus = read_dataset(write_file(tmp_path / "a.xml", text))
    assert corpus.repairs == {"regions_without_coordinates_dropped": 1, "pages_without_boxes_kept": 1}


@pytest.mark.parametrize(("unit", "scale"), [("pixel", 1), ("mm10", 5)])
def test_alto_reads_classes_words_and_units(tmp_path, unit, scale):
    box = f'HPOS="{10 * scale}" VPOS="{20 * scale}" WIDTH="{50 * scale}" HEIGHT="{30 * scale}"'
    line = f'<TextLine {box}><String CONTENT="ab cd" {box}/></TextLine>'
    blocks = (
        f'<TextBlock TAGREFS="undefined BT1" {box}>{line}</TextBlock>'
        f"<ComposedBlock {box}><TextBlock {box}/><Illustration {box}/></ComposedBlock>"
        f'<ComposedBlock TYPE="Table" {box}><TextBlock TAGREFS="BT1" {box}/></ComposedBlock>'
    )
    tags = '<OtherTag ID="BT1" LABEL="MainZone:column"/><OtherTag ID="LT1" LABEL="DefaultLine"/>'
    save_images(tmp_path)
    text = wrap_alto_blocks(blocks, tags, unit=unit, size=(200 * scale, 400 * scale))
    corpus = read_dataset(write_file(tmp_path / "a.xml", text))
    expected_classes = "MainZone:column", "text", "illustration", "Table"
    assert get_page_annotations(corpus) == {"a.png": [(name, 10, 20, 60, 50) for name in expected_classes]}
    assert corpus.words[0] == [("ab", 10, 20, 30, 50), ("cd", 40, 20, 60, 50)]
    assert corpus.repairs == {}


def test_books_class_counts_match_the_files(real_data):
    books = real_data("books")
    for split, corpus in read_splits(books).items():
        texts = [path.read_text("utf-8") for path in (books / split).glob("*.xml")]
        names = Counter(
            name or "graphic" for name in re.findall(r"type:(\w+)|<GraphicRegion", "".join(texts))
        )
        assert (len(corpus), +Counter(corpus.layouts.count_boxes_per_class())) == (len(texts), names)
        assert all(corpus.images)
