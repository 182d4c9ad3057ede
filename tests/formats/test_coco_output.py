"""Replacement of an existing COCO output file."""

import gzip

import pytest

from layoutsynth.errors import InputError
from layoutsynth.formats import read_dataset, write_coco
from layoutsynth.formats.datasets.coco.output_file import EncodedCoco, check_coco_output, save_json
from layoutsynth.formats.parsing import is_gzip_path, open_decompressed
from tests.support.format_samples import build_coco_dict, write_file


@pytest.fixture
def corpus(tmp_path):
    return read_dataset(write_file(tmp_path / "input.json", build_coco_dict()))


@pytest.fixture(params=["out.json", "out.json.gz"])
def output_path(tmp_path, corpus, request):
    write_coco(corpus, tmp_path / request.param)
    return tmp_path / request.param


def edit_file(path, edit):
    with open_decompressed(path) as stream:
        content = edit(stream.read())
    path.write_bytes(gzip.compress(content) if is_gzip_path(path) else content)
    return path.read_bytes()


def correct_box(content):
    return content.replace(b"[20.0,20.0,", b"[21.0,20.0,")


def remove_checksum(content):
    return content.rpartition(b',"layoutsynth_sha256"')[0] + b"}\n"


def test_unmodified_output_is_replaced_only_by_the_same_kind(corpus, output_path):
    write_coco(corpus.take([0]), output_path)
    assert len(read_dataset(output_path)) == 1
    with pytest.raises(InputError, match="was not written by layoutsynth as detections"):
        write_coco(corpus, output_path, kind="detections")


@pytest.mark.parametrize("edit", [correct_box, remove_checksum])
def test_modified_output_is_readable_and_never_replaced(corpus, output_path, edit):
    edited_content = edit_file(output_path, edit)
    assert len(read_dataset(output_path)) == 2
    with pytest.raises(InputError, match="was modified"):
        check_coco_output(output_path, "labels")
    with pytest.raises(InputError, match="was modified"):
        write_coco(corpus, output_path)
    assert output_path.read_bytes() == edited_content


def test_output_modified_during_writing_is_not_replaced(output_path):
    def generate_chunks():
        yield b"[]"
        edit_file(output_path, correct_box)

    with pytest.raises(InputError, match="was modified"):
        save_json(EncodedCoco("labels", generate_chunks()), output_path)
    assert read_dataset(output_path).layouts.boxes[0, 0] == 21
