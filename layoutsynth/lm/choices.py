"""The closed sets of values that LayoutLM's functions accept."""

from enum import StrEnum

from layoutsynth.errors import InputError


class Task(StrEnum):
    """What a model is trained for. The values are stored, so they must not change."""

    PRETRAINING = "pretraining"
    ENTITIES = "entities"
    FIELDS = "fields"
    CLASSES = "classes"


class Objective(StrEnum):
    """A pre-training objective. The LayoutLM paper has the first two."""

    WORDS = "words"  # masked visual-language modeling
    PAGE = "page"  # multi-label classification, of the page's tags or else of its region classes
    REGIONS = "regions"  # tagging each word with the class of its region


class WordOrder(StrEnum):
    FILE = "file"  # as listed in the annotations
    GEOMETRY = "geometry"  # inferred from the word boxes


def parse_choice[Choice: StrEnum](choices: type[Choice], value: str, parameter_name: str) -> Choice:
    try:
        return choices(value)
    except ValueError:
        raise InputError(f"{parameter_name} must be one of {', '.join(choices)}, not {value!r}") from None
