"""Detection of missing, unreadable and mismatched images before long-running work starts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from layoutsynth.core.corpus import Corpus
from layoutsynth.errors import InputError
from layoutsynth.formats.images.decoding import (
    HIGH_DEPTH_MODE_PREFIXES,
    TRANSPOSED_ORIENTATIONS,
    UPRIGHT_ORIENTATION,
    EncodedImage,
    ImageHeader,
)
from layoutsynth.formats.repair_kinds import RepairKind
from layoutsynth.runtime.progress import create_progress_bar

MAX_LISTED_FILES = 20
ASPECT_RATIO_TOLERANCE = 0.01
REPAIR_BY_MODE = {
    "1": RepairKind.IMAGES_GRAYSCALE,
    "L": RepairKind.IMAGES_GRAYSCALE,
    "LA": RepairKind.IMAGES_GRAYSCALE,
    "P": RepairKind.IMAGES_PALETTE,
    "PA": RepairKind.IMAGES_PALETTE,
    "CMYK": RepairKind.IMAGES_CMYK,
}
IMAGE_LOOKUP_HINT = (
    "Images are searched next to the annotations and in images/; set `images` to add a directory."
)


@dataclass
class ImageValidationReport:
    missing: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    mismatched: list[str] = field(default_factory=list)
    repairs: Counter[str] = field(default_factory=Counter)  # conversions that loading will apply

    def format_errors(self) -> str:
        """Return a message that lists all errors, or an empty string if there are none."""
        sections = [
            _format_file_list("Missing images", self.missing, IMAGE_LOOKUP_HINT),
            _format_file_list("Unreadable images", self.unreadable, "Replace them, or remove their pages."),
            _format_file_list(
                "Images whose size differs from their annotations",
                self.mismatched,
                "Use the annotated images.",
            ),
        ]
        return "\n".join(filter(None, sections))


def check_images(corpus: Corpus) -> None:
    """Raise one `InputError` that lists all pages with unusable images."""
    if errors := validate_images(corpus).format_errors():
        raise InputError(f"{corpus.origin} has pages with unusable images.\n{errors}")


def validate_images(corpus: Corpus) -> ImageValidationReport:
    """Check the header and the last bytes of each image, which rarely requires decoding it."""
    report = ImageValidationReport()
    pages = zip(corpus.file_names, corpus.images, corpus.layouts.sizes.tolist(), strict=True)
    with create_progress_bar("Checking images", len(corpus), "pages") as progress_bar:
        for name, image, (width, height) in pages:
            if image is None:
                report.missing.append(name)
            elif isinstance(image, EncodedImage):
                _validate_image(image, (width, height), report)
            progress_bar.update()
    return report


def _validate_image(image: EncodedImage, page_size: tuple[int, int], report: ImageValidationReport) -> None:
    try:
        header = image.read_header(verify=True)
    except InputError as error:
        report.unreadable.append(str(error))
        return
    if _has_same_aspect_ratio(header.size, page_size):
        report.repairs.update(_list_repairs(header, page_size))
    else:
        report.mismatched.append(f"{image} {_describe_size_mismatch(header, page_size)}")


def _format_file_list(title: str, items: Sequence[str], hint: str) -> str:
    if not items:
        return ""
    lines = [f"{title} ({len(items):,}):", *items[:MAX_LISTED_FILES]]
    if len(items) > MAX_LISTED_FILES:
        lines.append(f"and {len(items) - MAX_LISTED_FILES:,} more")
    return "\n  ".join(lines) + f"\n{hint}"


def _has_same_aspect_ratio(size: tuple[int, int], other_size: tuple[int, int]) -> bool:
    """Compare by cross-multiplication, allowing one pixel of rounding and `ASPECT_RATIO_TOLERANCE`."""
    product = size[0] * other_size[1]
    other_product = size[1] * other_size[0]
    tolerance = max(*size, *other_size) + ASPECT_RATIO_TOLERANCE * max(product, other_product)
    return abs(product - other_product) <= tolerance


def _describe_size_mismatch(header: ImageHeader, page_size: tuple[int, int]) -> str:
    width, height = page_size
    message = f"is {header.size[0]} x {header.size[1]}, but was annotated as {width} x {height}"
    if header.orientation in TRANSPOSED_ORIENTATIONS and _has_same_aspect_ratio(header.size, (height, width)):
        return f"{message}: its EXIF tag rotates it, so the orientation of the boxes is ambiguous"
    return message


def _list_repairs(header: ImageHeader, page_size: tuple[int, int]) -> list[RepairKind]:
    repairs = []
    if header.orientation != UPRIGHT_ORIENTATION:
        repairs.append(RepairKind.IMAGES_EXIF_TRANSPOSED)
    if header.size != page_size:
        repairs.append(RepairKind.IMAGES_RESIZED)
    if header.has_transparency:
        repairs.append(RepairKind.IMAGES_TRANSPARENT)
    if header.mode.startswith(HIGH_DEPTH_MODE_PREFIXES):
        repairs.append(RepairKind.IMAGES_16_BIT)
    elif header.mode in REPAIR_BY_MODE:
        repairs.append(REPAIR_BY_MODE[header.mode])
    return repairs
