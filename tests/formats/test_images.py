import errno
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from layoutsynth.errors import InputError
from layoutsynth.formats import check_images, read_dataset
from layoutsynth.formats.images.decoding import ImageBytes, ImageFile
from layoutsynth.formats.images.validation import validate_images
from layoutsynth.formats.unlabelled import read_unlabelled
from layoutsynth.storage.hashing import hash_corpus
from tests.support.format_samples import PAGE_SIZE, build_coco_dict, create_image, save_images, write_file

EXPECTED_PIXELS = np.asarray(create_image(gray_level=64))
Transpose = Image.Transpose
INVERSE_TRANSPOSES = {
    2: Transpose.FLIP_LEFT_RIGHT,
    3: Transpose.ROTATE_180,
    4: Transpose.FLIP_TOP_BOTTOM,
    5: Transpose.TRANSPOSE,
    6: Transpose.ROTATE_90,
    7: Transpose.TRANSVERSE,
    8: Transpose.ROTATE_270,
}


def load_image(path):
    return ImageFile(path).load()


def matches_expected_pixels(pixels):
    return (
        pixels.dtype == np.uint8
        and pixels.shape == EXPECTED_PIXELS.shape
        and np.abs(pixels - EXPECTED_PIXELS.astype(int)).mean() < 1.5
    )


def build_exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


@pytest.fixture
def annotation_path(tmp_path):
    save_images(tmp_path)
    return write_file(tmp_path / "x.json", build_coco_dict())


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", INVERSE_TRANSPOSES)
def test_exif_orientation_is_applied(annotation_path, format_name, orientation):
    path = annotation_path.with_name("a.png")
    Image.fromarray(EXPECTED_PIXELS).transpose(INVERSE_TRANSPOSES[orientation]).save(
        path, format_name, exif=build_exif(orientation)
    )
    corpus = read_dataset(annotation_path)
    report = validate_images(corpus)
    assert (report.format_errors(), report.repairs) == ("", {"images_turned_by_exif": 1})
    assert matches_expected_pixels(corpus.load_image(0)) and matches_expected_pixels(load_image(path))


@pytest.mark.parametrize(
    ("image", "format_name", "repair_key"),
    [
        (Image.fromarray(EXPECTED_PIXELS).convert("L"), "PNG", "images_grey"),
        (Image.fromarray(EXPECTED_PIXELS).quantize(4), "PNG", "images_palette"),
        (Image.fromarray(EXPECTED_PIXELS).convert("CMYK"), "JPEG", "images_cmyk"),
        (Image.fromarray(EXPECTED_PIXELS[..., 0].astype(np.uint16) * 257), "PNG", "images_16_bit"),
        (Image.fromarray(EXPECTED_PIXELS[..., 0].astype(np.uint16) * 257), "TIFF", "images_16_bit"),
        (
            Image.fromarray(np.dstack([0 * EXPECTED_PIXELS, 255 - EXPECTED_PIXELS[..., 0]])),
            "PNG",
            "images_transparent",
        ),
        (create_image((800, 1601), 64), "JPEG", "images_resized_to_labels"),
        (create_image((100, 200), 64), "PNG", "images_resized_to_labels"),
    ],
)
def test_other_modes_and_sizes_load_as_rgb_at_page_size(annotation_path, image, format_name, repair_key):
    image.save(annotation_path.with_name("a.png"), format_name)
    corpus = read_dataset(annotation_path)
    assert matches_expected_pixels(corpus.load_image(0))
    assert validate_images(corpus).repairs == {repair_key: 1}


def test_images_are_picklable_and_load_writable_arrays(annotation_path):
    path = annotation_path.with_name("a.png")
    for image in (ImageFile(path), ImageBytes(path.read_bytes())):
        pixels = pickle.loads(pickle.dumps(image)).load(PAGE_SIZE)
        assert pixels.flags.writeable and (pixels == create_image()).all()


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "AVIF"])
def test_missing_and_truncated_images_are_listed_together(annotation_path, format_name):
    create_image().save(path := annotation_path.with_name("a.png"), format_name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    annotation_path.with_name("b.png").unlink()
    with pytest.raises(InputError, match=r"(?s)Missing.*b\.png.*Unreadable.*a\.png"):
        check_images(read_dataset(annotation_path))


def test_avif_files_are_found(tmp_path):
    create_image(gray_level=64).save(tmp_path / "a.avif")
    assert matches_expected_pixels(read_unlabelled([tmp_path]).load_image(0))


def test_16_bit_white_is_zero_tiff_is_not_a_negative(tmp_path):
    path = tmp_path / "a.tif"
    Image.fromarray((255 - EXPECTED_PIXELS[..., 0]).astype(np.uint16) * 257).save(path)
    photometric_entry = b"\x06\x01\x03\x00\x01\x00\x00\x00"  # tag 262, one SHORT
    path.write_bytes(path.read_bytes().replace(photometric_entry + b"\x01", photometric_entry + b"\x00"))
    assert matches_expected_pixels(load_image(path))


def test_multi_page_tiff_is_rejected_unless_other_frames_are_thumbnails(annotation_path):
    path = annotation_path.with_name("a.png")
    second_frame = create_image((20, 40))
    create_image(gray_level=64).save(path, "TIFF", save_all=True, append_images=[second_frame])
    with pytest.raises(InputError, match="has multiple pages"):
        check_images(read_dataset(annotation_path))
    second_frame.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    create_image(gray_level=64).save(path, "TIFF", save_all=True, append_images=[second_frame])
    assert matches_expected_pixels(read_dataset(annotation_path).load_image(0))


@pytest.mark.parametrize("read", [ImageFile.load, ImageFile.read_header, ImageFile.read_content])
@pytest.mark.parametrize(
    ("error_code", "expected_type"),
    [(errno.ESTALE, OSError), (errno.EIO, OSError), (errno.ENOENT, InputError)],
)
def test_only_transient_read_errors_remain_os_errors(
    annotation_path, monkeypatch, read, error_code, expected_type
):
    def fail_to_open(*_):
        raise OSError(error_code, os.strerror(error_code))

    with monkeypatch.context() as patch, pytest.raises(expected_type, match=r"a\.png"):
        patch.setattr(Path, "open", fail_to_open)
        read(ImageFile(annotation_path.with_name("a.png")))


@pytest.mark.parametrize("name", ["a.bmp", "a.pdf"])
def test_file_modified_after_hashing_is_rejected(tmp_path, name):
    create_image().save(path := tmp_path / name)
    os.utime(path, (0, 0))
    corpus = read_unlabelled([path])
    hash_corpus(corpus)
    worker_corpus = pickle.loads(pickle.dumps(corpus))
    create_image(gray_level=64).save(path)
    with pytest.raises(InputError, match=f"{name} was modified"):
        worker_corpus.load_image(0)
    assert read_unlabelled([path]).load_image(0)[9, 9, 0] == pytest.approx(64, abs=2)


def test_trailing_bytes_are_accepted(annotation_path):
    path = annotation_path.with_name("a.png")
    path.write_bytes(path.read_bytes() + bytes(99))
    assert not validate_images(read_dataset(annotation_path)).format_errors()


@pytest.mark.parametrize(
    ("size", "orientation", "message"), [((400, 200), 1, "400 x 200, but"), (PAGE_SIZE, 6, "is ambiguous")]
)
def test_aspect_ratio_mismatch_is_rejected(annotation_path, size, orientation, message):
    create_image(size).save(annotation_path.with_name("a.png"), exif=build_exif(orientation))
    with pytest.raises(InputError, match=message):
        check_images(read_dataset(annotation_path))


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_oversized_and_non_image_files_are_rejected(tmp_path):
    for name, side in [("large.pbm", 13_000), ("huge.pbm", 90_000)]:
        with pytest.raises(InputError, match="pixels per page"):
            load_image(write_file(tmp_path / name, f"P4 {side} {side} "))
    with pytest.raises(InputError, match="not an image"):
        load_image(write_file(tmp_path / "x.png", "hello"))
    with pytest.raises(InputError, match="Git LFS pointer"):
        load_image(write_file(tmp_path / "x.png", "version https://git-lfs.github.com/spec/v1"))
