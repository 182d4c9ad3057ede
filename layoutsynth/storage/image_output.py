"""Single image outputs, which replace only an unmodified image that layoutsynth wrote."""

import hashlib
from io import BytesIO
from pathlib import Path

from PIL import ExifTags, Image

from layoutsynth.errors import InputError
from layoutsynth.storage.atomic_write import atomic_output_file, check_output_file

OUTPUT_FORMATS = ("PNG", "JPEG")
SOFTWARE_NAME = "layoutsynth"


def save_image(image: Image.Image, path: Path) -> None:
    """Write `image` in the format of the suffix of `path`, with a checksum in the EXIF tag `Software`."""
    image_format = Image.registered_extensions()[path.suffix.lower()]
    # JPEG is lossy, so the checksum is that of the decoded pixels.
    encoded = BytesIO()
    image.save(encoded, image_format)
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _compute_software_tag(Image.open(encoded))
    check_image_output(path)
    with atomic_output_file(path) as temporary_path:
        image.save(temporary_path, image_format, exif=exif)


def check_image_output(path: Path) -> None:
    """Raise `InputError` if `path` is a file with content other than an unmodified result of `save_image`."""
    check_output_file(path)
    if path.is_file() and path.stat().st_size and not _is_unmodified_output(path):
        raise InputError(
            f"{path} was not written by layoutsynth, or was changed afterwards; choose another output path, "
            "or delete that file"
        )


def _is_unmodified_output(path: Path) -> bool:
    try:
        with Image.open(path, formats=OUTPUT_FORMATS) as image:
            return image.getexif().get(ExifTags.Base.Software) == _compute_software_tag(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return False


def _compute_software_tag(image: Image.Image) -> str:
    return f"{SOFTWARE_NAME} {hashlib.sha256(image.tobytes()).hexdigest()[:16]}"
