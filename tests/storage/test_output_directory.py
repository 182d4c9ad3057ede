import os
import shutil
from functools import partial

import pytest

from layoutsynth.errors import InputError
from layoutsynth.storage.atomic_write import atomic_output_file
from layoutsynth.storage.output_directory import atomic_output_directory, build_if_stale
from layoutsynth.storage.output_metadata import OutputKind


def write_output(path, *names):
    with atomic_output_directory(path, OutputKind.RUN) as directory:
        for name in names:
            (directory / name).parent.mkdir(exist_ok=True)
            (directory / name).write_text(name)


def list_visible_files(path):
    return sorted(file.relative_to(path).as_posix() for file in path.rglob("[!.]*") if file.is_file())


def test_previous_output_is_replaced_completely(tmp_path):
    write_output(tmp_path / "out", "a", "images/b")
    write_output(tmp_path / "out", "c")
    assert list_visible_files(tmp_path / "out") == ["c"]


@pytest.mark.parametrize("name", ["notes.txt", "images/mine.png"])
def test_foreign_file_blocks_replacement(tmp_path, name):
    write_output(tmp_path, "images/b")
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_output(tmp_path, "c")
    assert list_visible_files(tmp_path) == sorted(["images/b", name])


def test_failure_keeps_previous_output(tmp_path):
    write_output(tmp_path, "a")
    with pytest.raises(KeyboardInterrupt), atomic_output_directory(tmp_path, OutputKind.RUN) as directory:
        (directory / "b").touch()
        raise KeyboardInterrupt
    assert sorted(entry.name for entry in tmp_path.iterdir()) == [".layoutsynth", "a"]


def test_concurrent_writer_is_rejected(tmp_path):
    with atomic_output_directory(tmp_path, OutputKind.RUN) as directory:
        (directory / "first").touch()
        with pytest.raises(InputError, match="another layoutsynth"):
            write_output(tmp_path, "second")
    assert list_visible_files(tmp_path) == ["first"]


def test_failed_file_write_keeps_previous_content(tmp_path):
    (tmp_path / "a.json").write_text("old")
    with pytest.raises(ValueError, match="midway"), atomic_output_file(tmp_path / "a.json") as temporary_path:
        temporary_path.write_text("ne")
        raise ValueError("midway")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.json", "old")]


def test_parent_of_outputs_is_not_an_output(tmp_path):
    write_output(tmp_path / "first", "a")
    with pytest.raises(InputError, match="first"):
        write_output(tmp_path, "b")


def test_output_of_another_kind_is_not_replaced(tmp_path):
    write_output(tmp_path, "a")
    with (
        pytest.raises(InputError, match="contains a run"),
        atomic_output_directory(tmp_path, OutputKind.DETECTOR),
    ):
        pass
    assert list_visible_files(tmp_path) == ["a"]


def test_staged_work_resumes_only_with_the_same_key(tmp_path):
    for key, expected_files in ("same", ["started"]), ("other", []):
        with (
            pytest.raises(KeyboardInterrupt),
            atomic_output_directory(tmp_path, OutputKind.RUN, "same") as directory,
        ):
            (directory / "started").touch()
            raise KeyboardInterrupt
        with atomic_output_directory(tmp_path, OutputKind.RUN, key):
            pass
        assert list_visible_files(tmp_path) == expected_files


def test_output_is_rebuilt_after_key_change_or_file_loss(tmp_path):
    def build(key):
        return build_if_stale(tmp_path, OutputKind.RUN, key, lambda directory: (directory / "a").touch())

    assert [build("one"), build("one"), build("two")] == [True, False, True]
    (tmp_path / "a").unlink()
    assert build("two")


@pytest.mark.parametrize("name", ["images/1.jpg", "labels/1.txt"])
def test_truncated_file_is_rebuilt(tmp_path, name):
    def build(directory):
        (directory / name).parent.mkdir()
        (directory / name).write_text("complete")

    build_if_stale(tmp_path, OutputKind.RUN, "key", build)
    (tmp_path / name).write_text("")
    assert (
        build_if_stale(tmp_path, OutputKind.RUN, "key", build) and (tmp_path / name).read_text() == "complete"
    )


def test_edited_annotations_are_not_replaced(tmp_path):
    write_output(tmp_path, "labels/1.txt")
    (tmp_path / "labels/1.txt").write_text("labels/2.txt")  # of the same size
    with pytest.raises(InputError, match=r"1\.txt was changed"):
        write_output(tmp_path, "c")
    assert (tmp_path / "labels/1.txt").read_text() == "labels/2.txt"
    (tmp_path / "labels/1.txt").unlink()
    write_output(tmp_path, "c")
    assert list_visible_files(tmp_path) == ["c"]


def test_copied_output_is_replaceable(tmp_path):
    write_output(tmp_path / "first", "labels/1.txt")
    write_output(shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copy), "c")
    assert list_visible_files(tmp_path / "copy") == ["c"]


def test_corrupt_metadata_is_reported(tmp_path):
    write_output(tmp_path, "a")
    (tmp_path / ".layoutsynth").write_text("")
    with pytest.raises(InputError, match=r"\.layoutsynth is corrupt"):
        write_output(tmp_path, "b")
    assert list_visible_files(tmp_path) == ["a"]


@pytest.mark.parametrize("move_count", range(8))
def test_interrupted_commit_never_mixes_annotations_and_images(tmp_path, move_count):
    def build(version, directory):
        (directory / "images").mkdir()
        for name in "labels.json", f"images/{version}", f"only-{version}":
            (directory / name).write_text(version)

    def move_or_exit(move, *paths):
        if not next(allowed, False):
            raise SystemExit
        move(*paths)

    build_if_stale(tmp_path, OutputKind.RUN, "old", partial(build, "old"))
    allowed = iter([True] * move_count)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "rename", partial(move_or_exit, os.rename))
        patch.setattr(os, "replace", partial(move_or_exit, os.replace))
        build_if_stale(tmp_path, OutputKind.RUN, "new", partial(build, "new"))
    if (tmp_path / "labels.json").exists():
        assert (tmp_path / "images" / (tmp_path / "labels.json").read_text()).exists()
    rebuilt = build_if_stale(
        tmp_path,
        OutputKind.RUN,
        "new",
        lambda directory: (directory / "labels.json").exists() or build("new", directory),
    )
    assert list_visible_files(tmp_path) == ["images/new", "labels.json", "only-new"] and rebuilt == (
        move_count == 0
    )
    assert [entry.name for entry in tmp_path.glob(".*")] == [".layoutsynth"]
