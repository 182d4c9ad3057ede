"""Size and precision limits that all formats share."""

from layoutsynth.errors import InputError

MAX_PIXELS_PER_PAGE = 150_000_000  # A0 at 300 dpi has 139 million
MAX_BOXES_PER_PAGE = 10_000  # a dense page with word-level annotations has about 3,000
MAX_COMPRESSION_RATIO = 100  # annotations compress by a factor of 5 to 30
MIN_DECOMPRESSION_LIMIT_BYTES = 64 * 1024 * 1024  # a small file may have any ratio
MAX_CLASS_COUNT = 100_000
COORDINATE_DECIMALS = 4  # removes the floating-point error of x + width


def check_pixel_count(width: float, height: float, page_description: str) -> None:
    if width * height > MAX_PIXELS_PER_PAGE:
        raise InputError(
            f"{page_description} is {width:.0f} x {height:.0f}, which exceeds the limit of "
            f"{MAX_PIXELS_PER_PAGE:,} pixels per page; downscale it"
        )
