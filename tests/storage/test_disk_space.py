import pytest

from layoutsynth.errors import InputError
from layoutsynth.storage.disk_space import check_disk_space


def test_output_larger_than_free_space_is_rejected(tmp_path):
    check_disk_space(tmp_path / "new" / "out", 1000)
    with pytest.raises(InputError, match=r"1,000,000\.0 GB"):
        check_disk_space(tmp_path / "new" / "out", 1e15)
