import numpy as np

from layoutsynth.storage.hashing import compute_hash


def test_hash_distinguishes_structure_and_content():
    large = np.zeros(5000)  # NumPy's `repr` would abbreviate it
    modified = np.where(np.arange(5000) == 2500, 1, large)
    inputs = [("ab", "c"), ("a", "bc"), (["a"], "b"), (["a", "b"],), (1,), ("1",)]
    inputs += [(large,), (large.reshape(50, -1),), (modified,)]
    assert len({compute_hash(*parts) for parts in inputs}) == len(inputs)


def test_hash_ignores_mapping_order():
    assert compute_hash({"a": 1, "b": 2}) == compute_hash({"b": 2, "a": 1})
