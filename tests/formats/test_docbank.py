import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset
from tests.support.format_samples import get_page_annotations, save_images, write_file

STEM = "1.tar_1501.00001.gz_main_0"
TOKENS = [
    ("Intro", 100, 100, 200, 120, "section"),
    ("one", 100, 150, 300, 170, "paragraph"),
    ('"two', 310, 150, 450, 170, "paragraph"),
    ("three", 100, 175, 250, 195, "paragraph"),
    ("column", 550, 150, 900, 170, "paragraph"),
    ("##LTFigure##", 100, 500, 900, 800, "figure"),
    ("##LTLine##", 0, 600, 999, 600, "paragraph"),
    ("axis", 200, 700, 250, 720, "paragraph"),
    ("Figure", 100, 850, 190, 870, "paragraph"),
    ("1:", 200, 850, 220, 870, "paragraph"),
    ("Plot", 230, 850, 300, 870, "caption"),
]
TOKEN_FILE_TEXT = "".join("{}\t{}\t{}\t{}\t{}\t0\t0\t0\tCMR10\t{}\r\n".format(*token) for token in TOKENS)


def test_tokens_merge_into_regions(tmp_path):
    write_file(tmp_path / "DocBank_500K_txt" / f"{STEM}.txt", TOKEN_FILE_TEXT)
    save_images(tmp_path / "DocBank_500K_ori_img", [f"{STEM}_ori.jpg"])
    corpus = read_dataset(tmp_path)
    assert get_page_annotations(corpus)[f"{STEM}_ori.jpg"] == [
        ("section", 20, 40, 40, 48),
        ("paragraph", 20, 60, 90, 78),
        ("paragraph", 110, 60, 180, 68),
        ("figure", 20, 200, 180, 320),
        ("caption", 20, 340, 60, 348),
    ]
    assert [word[0] for word in corpus.words[1]] == ["one", '"two', "three"]
    assert (corpus.words[3], corpus.documents) == ([("axis", 40, 280, 50, 288)], ["1501.00001"])


def test_truncated_line_error_names_the_line(tmp_path):
    with pytest.raises(InputError, match="line 12: expected 10 tab-separated fields"):
        read_dataset(write_file(tmp_path / "x.txt", TOKEN_FILE_TEXT + "cut\t1\t2"))


def test_real_samples_keep_all_words(real_data):
    directory = real_data("docbank-samples")
    corpus = read_dataset(directory)
    lines = [line for path in directory.glob("*.txt") for line in path.read_bytes().splitlines()]
    assert len(corpus) == 100 and all(corpus.images)
    word_count = sum(map(len, corpus.words)) + corpus.repairs["boxes_without_area_dropped"]  # one word each
    assert word_count == sum(not line.startswith(b"##LT") for line in lines)
