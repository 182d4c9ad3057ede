import pytest
from PIL import Image

from layoutsynth.cli.commands import inspect as inspect_command
from layoutsynth.errors import InputError
from layoutsynth.storage.atomic_write import lock_output_file
from layoutsynth.storage.staging import STAGING_PREFIX, lock_staging_directory


def test_command_rejects_locked_output_file_under_any_name(cli, dataset_directory, tmp_path):
    output_path = tmp_path / "out.json"
    (tmp_path / "link.json").symlink_to(output_path)
    with lock_output_file(output_path):
        for path in (output_path, tmp_path / "link.json"):
            result = cli("convert", dataset_directory, "--to", "coco", "--out", path)
            assert result.status == 2
            assert "another layoutsynth process" in result.err
        assert cli("convert", dataset_directory, "--to", "coco", "--out", tmp_path / "b.json").status == 0
    assert cli("convert", dataset_directory, "--to", "coco", "--out", output_path).status == 0
    assert not list(tmp_path.glob(f"{STAGING_PREFIX}*"))


def test_lock_is_held_until_the_command_ends(cli, dataset_directory, tmp_path, monkeypatch):
    sheet_path = tmp_path / "sheet.png"
    printed_summaries = []

    def print_summary(summary):
        with pytest.raises(InputError, match="another layoutsynth"), lock_output_file(sheet_path):
            pass
        printed_summaries.append(summary)

    monkeypatch.setattr(inspect_command, "print_json", print_summary)
    assert cli("inspect", dataset_directory, "--sheet", sheet_path, "--json").status == 0
    assert len(printed_summaries) == 1


def test_output_lock_admits_the_staging_lock_and_leaves_no_directory(tmp_path):
    path = tmp_path / "new" / "nested" / "out.json"
    with lock_output_file(path), lock_staging_directory(path.with_name(f"{STAGING_PREFIX}-out.json"), path):
        assert len(list(path.parent.iterdir())) == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["sheet.png", "sheet.jpg"])
def test_sheet_replaces_only_an_unmodified_sheet(cli, dataset_directory, tmp_path, name):
    path = tmp_path / name
    for page_count in (1, 2):
        assert cli("inspect", dataset_directory, "--sheet", path, "--sheet-pages", page_count).status == 0
    with Image.open(path) as sheet:
        sheet.paste("red", (0, 0, 20, 20))
        sheet.save(path, exif=sheet.getexif())
    edited_content = path.read_bytes()
    assert cli("inspect", dataset_directory, "--sheet", path).status == 2
    assert path.read_bytes() == edited_content


def test_foreign_image_is_not_replaced(cli, dataset_directory, tmp_path):
    path = tmp_path / "photo.png"
    Image.new("RGB", (8, 8)).save(path)
    content = path.read_bytes()
    for arguments in [
        ("inspect", dataset_directory, "--sheet"),
        ("score", "--layouts", dataset_directory, "--real", dataset_directory, "--worst"),
    ]:
        result = cli(*arguments, path)
        assert result.status == 2
        assert "was not written by layoutsynth" in result.err
    assert path.read_bytes() == content
