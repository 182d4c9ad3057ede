import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from layoutsynth.errors import InputError
from layoutsynth.lm import WordOrder
from layoutsynth.lm.data.pages import extract_word_pages, normalize_to_grid
from layoutsynth.lm.data.reading_order import compute_reading_order
from layoutsynth.lm.data.windows import WindowTokenizer
from layoutsynth.lm.field_matching import WORD_PIECE_PATTERN, add_field_entities, has_exact_span
from layoutsynth.lm.pretraining import IGNORE_INDEX, MLM_PROBABILITY, mask_tokens
from tests.support.word_pages import build_word_corpus, lay_out_words


def build_page(words):
    [page] = extract_word_pages(build_word_corpus(words))
    return page


def build_windows(page, tokenizer, max_tokens):
    window_tokenizer = WindowTokenizer(tokenizer, max_tokens)
    [tokens] = window_tokenizer.tokenize_pages([page])
    grid_boxes = normalize_to_grid(page.boxes, page.size)
    word_indices = page.get_word_indices(WordOrder.FILE)
    spans = window_tokenizer.compute_spans(tokens)
    return [window_tokenizer.build_window(tokens, grid_boxes, word_indices, span) for span in spans]


def shuffle_and_sort(words, seed):
    shuffled_words = [words[index] for index in np.random.default_rng(seed).permutation(len(words))]
    boxes = np.array([word[1:] for word in shuffled_words], float)
    return [shuffled_words[index] for index in compute_reading_order(boxes)]


def test_blank_words_are_skipped_and_boxes_are_repaired():
    page = build_page(
        [(" ", 0, 0, 9, 9), ("wide", 900, -5, 1400, 20), ("\u200b", 0, 0, 9, 9), ("inverted", 50, 80, 10, 60)]
    )
    assert page.texts == ["wide", "inverted"]
    assert normalize_to_grid(page.boxes, page.size).tolist() == [[900, 0, 1000, 20], [10, 60, 50, 80]]


@pytest.mark.parametrize("scale", [0.001, 30])
def test_boxes_in_other_units_are_rejected(scale):
    words = [(text, *(scale * edge for edge in box)) for text, *box in lay_out_words(["a b c d e"] * 4)]
    with pytest.raises(InputError, match="expected coordinates in page pixels"):
        build_page(words)


def test_xywh_boxes_are_rejected():
    with pytest.raises(InputError, match="inverted"):
        build_page([(text, x, y, 12, 20) for text, x, y, *_ in lay_out_words(["a b c d e"] * 4)])


@given(
    st.lists(st.text(min_size=1, max_size=12) | st.sampled_from(["x-" * 900, "ab\ud83d"]), max_size=120),
    st.integers(8, 60),
)
def test_each_word_is_primary_in_exactly_one_window(tokenizer, texts, max_tokens):
    page = build_page([(text, 5, 5, 9, 9) for text in texts])
    windows = build_windows(page, tokenizer, max_tokens)
    primary_positions = [
        window.word_positions[window.is_word_start & window.is_primary] for window in windows
    ]
    assert np.concatenate(primary_positions).tolist() == list(range(len(page.texts)))
    assert max(len(window.token_ids) for window in windows) <= max_tokens + 2


def test_subword_tokens_have_the_box_of_their_word_and_special_tokens_are_split(tokenizer):
    [window] = build_windows(build_page([("unaffable", 1, 2, 3, 4), ("[SEP]", 5, 6, 7, 8)]), tokenizer, 510)
    expected_tokens = ["[CLS]", "una", "##ffa", "##ble", "[", "sep", "]", "[SEP]"]
    assert tokenizer.convert_ids_to_tokens(window.token_ids.tolist()) == expected_tokens
    assert window.boxes[:, 0].tolist() == [0, 1, 1, 1, 5, 5, 5, 1000]
    assert window.word_positions.tolist() == [-1, 0, -1, -1, 1, -1, -1, -1]


def test_masking_uses_the_published_probabilities(tokenizer):
    [window] = build_windows(build_page([("word", 1, 2, 3, 4)] * 40_000), tokenizer, 40_000)
    masked_window, targets = mask_tokens(window, tokenizer, np.random.default_rng(0), MLM_PROBABILITY)
    is_selected = targets != IGNORE_INDEX
    selected_ids = masked_window.token_ids[is_selected]
    assert is_selected.mean() == pytest.approx(0.15, abs=0.01)
    assert not is_selected[[0, -1]].any()
    assert (selected_ids == tokenizer.mask_token_id).mean() == pytest.approx(0.8, abs=0.02)
    assert (selected_ids == targets[is_selected]).mean() == pytest.approx(0.1, abs=0.02)
    assert (masked_window.token_ids[~is_selected] == window.token_ids[~is_selected]).all()
    assert (masked_window.boxes == window.boxes).all()


@given(st.integers(0, 1000))
def test_text_columns_are_ordered_column_by_column(seed):
    column = ["aaaa bbbb cccc dddd eeee ffff gggg"] * 8
    words = [
        *lay_out_words(["A title " * 8], 50, 10),
        *lay_out_words(column, 50, 100),
        *lay_out_words(column, 520, 100),
    ]
    assert shuffle_and_sort(words, seed) == words
    double_spaced_words = [(text, x0, 2 * y0, x1, 2 * y0 + 20) for text, x0, y0, x1, _ in words]
    assert shuffle_and_sort(double_spaced_words, seed) == double_spaced_words


@given(st.integers(0, 1000))
def test_forms_are_ordered_row_by_row(seed):
    words = []
    for top in 100, 160, 220:
        words += lay_out_words(["Key:"], 50, top) + lay_out_words(["a long", "value"], 400, top)
    assert shuffle_and_sort(words, seed) == words


@given(st.lists(st.tuples(*[st.integers(0, 40)] * 4), max_size=40))
def test_reading_order_is_a_permutation(corners):
    boxes = np.sort(np.reshape(corners, (-1, 2, 2)), axis=1).reshape(-1, 4)
    assert sorted(compute_reading_order(boxes)) == list(range(len(boxes)))


def test_fields_match_partial_words_repeated_values_and_typos():
    words = lay_out_words(
        ["ACME SDN BHD(728-M)", "12 JALAN BESAR, IPOH.", "DATE:09/02/17", "TOTAL 5.80", "CASH 5.80 15.80"]
    )
    fields = {
        "company": "ACME SDN BHD",
        "address": "12 JALAN BESAR,IPOX",
        "date": "09/02/17",
        "total": "5.80",
    }
    page = add_field_entities(build_page(words).split_words(WORD_PIECE_PATTERN), fields | {"tax": "99.99"})
    matches = [
        (name, page.join_text(page.get_entity_words(index))) for index, name in enumerate(page.entity_classes)
    ]
    assert matches == [
        ("address", "12 JALAN BESAR, IPOH"),
        ("company", "ACME SDN BHD"),
        ("date", "09/02/17"),
        ("total", "5.80"),
        ("total", "5.80"),
    ]
    assert [has_exact_span(page, WordOrder.FILE, value) for value in fields.values()] == [
        True,
        False,
        True,
        True,
    ]
    assert page.join_text(np.arange(len(page.texts))) == " ".join(word[0] for word in words)
