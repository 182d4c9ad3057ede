"""The rectangle arithmetic that the layout of pictures and advertisements needs."""

from typing import NamedTuple


class Rectangle(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def min_side(self) -> float:
        return min(self.width, self.height)

    def inset(self, distance: float) -> "Rectangle":
        """Move each edge inward by `distance`, but by at most 40% of the shorter side."""
        distance = min(distance, 0.4 * self.min_side)
        return Rectangle(
            self.left + distance, self.top + distance, self.right - distance, self.bottom - distance
        )

    def crop(self, x0: float, y0: float, x1: float, y1: float) -> "Rectangle":
        """Return the part between coordinates that are fractions of the width and the height."""
        return Rectangle(
            self.left + x0 * self.width,
            self.top + y0 * self.height,
            self.left + x1 * self.width,
            self.top + y1 * self.height,
        )

    def crop_to_aspect_ratio(self, aspect_ratio: float) -> "Rectangle":
        """Return the largest centered part whose width is `aspect_ratio` times its height."""
        width = min(self.width, self.height * aspect_ratio)
        x_inset = (self.width - width) / 2
        y_inset = (self.height - width / aspect_ratio) / 2
        return Rectangle(self.left + x_inset, self.top + y_inset, self.right - x_inset, self.bottom - y_inset)

    def split_top(self, height: float) -> tuple["Rectangle", "Rectangle"]:
        y = min(self.top + height, self.bottom)
        return self._replace(bottom=y), self._replace(top=y)

    def split_columns(self, count: int, gap: float) -> list["Rectangle"]:
        pitch = (self.width + gap) / count
        lefts = [self.left + index * pitch for index in range(count)]
        return [self._replace(left=left, right=left + pitch - gap) for left in lefts]

    def split_rows(self, count: int, gap: float) -> list["Rectangle"]:
        pitch = (self.height + gap) / count
        tops = [self.top + index * pitch for index in range(count)]
        return [self._replace(top=top, bottom=top + pitch - gap) for top in tops]
