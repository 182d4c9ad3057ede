import os
import stat

import pytest

from layoutsynth.storage.atomic_write import atomic_output_file
from layoutsynth.storage.output_directory import atomic_output_directory
from layoutsynth.storage.output_metadata import OutputKind

SHARED_BITS = stat.S_IRWXG | stat.S_IRWXO


@pytest.fixture(autouse=True)
def permissive_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_replaced_file_keeps_its_mode(tmp_path, mode):
    path = tmp_path / "a.json"
    with atomic_output_file(path) as temporary_path:
        temporary_path.write_text("old")
    assert get_mode(path) == 0o644
    path.chmod(mode)
    with atomic_output_file(path) as temporary_path:
        temporary_path.write_text("new")
        assert not get_mode(temporary_path) & SHARED_BITS
    assert (path.read_text(), get_mode(path)) == ("new", mode)


def test_entries_of_replaced_directory_keep_their_modes(tmp_path):
    def write_output():
        with atomic_output_directory(tmp_path, OutputKind.RUN) as directory:
            assert not get_mode(directory) & SHARED_BITS
            (directory / "images").mkdir()
            for name in ("private", "public", "images/page"):
                (directory / name).write_text(name)

    write_output()
    modes = {"private": 0o600, "images": 0o700, "images/page": 0o640}
    for name, mode in modes.items():
        (tmp_path / name).chmod(mode)
    write_output()
    assert {name: get_mode(tmp_path / name) for name in modes} == modes
    assert get_mode(tmp_path / "public") == 0o644
