"""The settings that determine a rendered page, together with the data and the seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from layoutsynth.core.class_names import canonicalize_class_keys
from layoutsynth.errors import InputError
from layoutsynth.render.typeset.content.registry import KINDS

CROP_ONLY = "crop"  # the content kind of a class that is never typeset


@dataclass(frozen=True, kw_only=True)
class RenderSettings:
    """The options of `render`.

    Attributes:
        typeset: The fraction of regions to typeset instead of cropping, by class name.
        default_typeset_fraction: That fraction for each other class whose content kind can be inferred.
        content_kinds: The content kind to typeset, by class name. It overrides the inferred type.
            `CROP_ONLY` prevents typesetting.
        text_path: A UTF-8 file that supplies the typeset words.
        font_paths: Font files, or directories of them, that replace the bundled fonts.
        max_source_pages: The maximum number of source pages to extract crops from.
        plain_mosaic: Whether to stretch the nearest crop to each box, on a white background.
        include_words: Whether to write the words of each region.
        degradation_strength: The strength of simulated scanning, from 0 (none) to 1.
        jpeg_quality: The quality of the page images, from 1 to 100.
    """

    typeset: Mapping[str, float] = field(default_factory=dict)
    default_typeset_fraction: float = 0.0
    content_kinds: Mapping[str, str] = field(default_factory=dict)
    text_path: Path | None = None
    font_paths: Sequence[Path] = ()
    max_source_pages: int = 10_000
    plain_mosaic: bool = False
    include_words: bool = True
    degradation_strength: float = 0.0
    jpeg_quality: int = 90

    def __post_init__(self) -> None:
        _check_fraction("degradation_strength", self.degradation_strength)
        _check_fraction("default_typeset_fraction", self.default_typeset_fraction)
        for class_name, fraction in self.typeset.items():
            _check_fraction(f"the typeset fraction of class {class_name!r}", fraction)
        for class_name, content_kind in self.content_kinds.items():
            if content_kind not in KINDS and content_kind != CROP_ONLY:
                raise InputError(
                    f"unknown content kind {content_kind!r} for class {class_name!r}; "
                    f"expected one of {', '.join([*KINDS, CROP_ONLY])}"
                )
        if self.max_source_pages < 1:
            raise InputError(f"max_source_pages is {self.max_source_pages}; expected 1 or more")
        if not 1 <= self.jpeg_quality <= 100:
            raise InputError(f"jpeg_quality is {self.jpeg_quality}; expected an integer from 1 to 100")

    def canonicalize_class_names(self, classes: Sequence[str]) -> "RenderSettings":
        """Return a copy whose class names are spelled as in `classes`."""
        message_subject = "the layouts have"
        return replace(
            self,
            typeset=canonicalize_class_keys(self.typeset, classes, message_subject),
            content_kinds=canonicalize_class_keys(self.content_kinds, classes, message_subject),
        )


def _check_fraction(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"{name} is {value}; expected a number from 0 to 1")
