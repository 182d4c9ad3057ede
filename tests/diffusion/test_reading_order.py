import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from layoutsynth.diffusion.reading_order import compute_reading_order
from layoutsynth.diffusion.tokens import MAX_BIN, quantize_boxes

# A full-width heading, two columns with gaps at the same height, and a full-width footer.
ORDERED_BOXES = np.array(
    [
        [0, 0, 200, 10],
        [0, 20, 95, 50],
        [0, 55, 95, 90],
        [105, 20, 200, 50],
        [105, 55, 200, 90],
        [0, 95, 200, 99],
    ]
)


@given(st.permutations(range(len(ORDERED_BOXES))))
def test_reading_order_completes_each_column_before_the_next(permutation):
    order = compute_reading_order(ORDERED_BOXES[permutation])
    assert [permutation[index] for index in order] == list(range(len(ORDERED_BOXES)))


@given(st.lists(st.tuples(*[st.floats(0, 1)] * 4), max_size=12))
def test_arbitrary_boxes_quantize_to_nonempty_boxes_with_a_reading_order(coordinates):
    corners = np.array(coordinates).reshape(-1, 2, 2)
    bins = quantize_boxes(np.sort(corners, axis=1).reshape(-1, 4))
    assert (bins[:, 2:] > bins[:, :2]).all()
    assert ((bins >= 0) & (bins <= MAX_BIN)).all()
    assert sorted(compute_reading_order(bins)) == list(range(len(bins)))
