"""The class names and splits of a YOLO dataset, from its `data.yaml` or its class list."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
import yaml

from layoutsynth.errors import InputError
from layoutsynth.formats.limits import MAX_CLASS_COUNT
from layoutsynth.formats.parsing import convert_to_schema, read_lines
from layoutsynth.formats.split_names import UNASSIGNED_SPLIT, infer_plain_split, infer_split

SCHEMA_TITLE = "a YOLO data.yaml"
YAML_NULL_VALUES = "", "null", "~"


@dataclass(kw_only=True)
class YoloConfig:
    class_names: dict[int, str]
    base_path: str = ""
    entries_by_split: dict[str, list[str]] = field(default_factory=dict)  # directories or image lists
    has_keypoints: bool = False


class _DataYaml(msgspec.Struct, kw_only=True):
    """The keys of `data.yaml`, except those of the splits."""

    names: list[str] | dict[int, str] | None = None
    nc: Any = None  # only validated without `names`, because it is often stale
    path: str = ""
    kpt_shape: list[str] | None = None  # set if keypoints follow each box


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def is_data_yaml(prefix: bytes) -> bool:
    """Recognize a dataset by `names`, or by `nc` and `train`. A model definition has only `nc`."""
    keys = set(re.findall(rb"""(?m)(?:^|[{,]\s*)["']?(\w+)["']?\s*:""", prefix))
    return b"names" in keys or {b"nc", b"train"} <= keys


def read_config(path: Path) -> YoloConfig:
    if is_yaml(path):
        return _read_data_yaml(path)
    config = YoloConfig(class_names=dict(enumerate(_read_class_list(path))))
    for sibling in sorted(path.parent.glob("*.txt")):
        if (split := infer_plain_split(sibling.name)) and not _is_label_file(sibling):
            config.entries_by_split.setdefault(split, []).append(sibling.name)
    return config


def _is_label_file(path: Path) -> bool:
    """Return whether `path` has the boxes of an image such as `test1.png`, and is not a list of images."""
    return all(re.fullmatch(r"[-+.\deE\s]*", line) for line in read_lines(path))


def _read_data_yaml(path: Path) -> YoloConfig:
    try:
        document = yaml.load(path.read_bytes(), yaml.BaseLoader)  # strings only: a class may be named "no"
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    data_yaml = convert_to_schema(document, _DataYaml, path, SCHEMA_TITLE)
    names = data_yaml.names if data_yaml.names is not None else _name_numbered_classes(data_yaml.nc, path)
    config = YoloConfig(
        class_names=dict(enumerate(names)) if isinstance(names, list) else names,
        base_path=data_yaml.path,
        has_keypoints=bool(data_yaml.kpt_shape),
    )
    for key, value in document.items():
        is_cvat_subset = value == f"{key}.txt"  # CVAT writes a key for each subset, under any name
        split = (infer_split([key]) or UNASSIGNED_SPLIT) if is_cvat_subset else infer_plain_split(key)
        if split:
            entries = convert_to_schema(
                value if isinstance(value, list) else [value], list[str], path, SCHEMA_TITLE
            )
            if entries := [entry for entry in entries if entry not in YAML_NULL_VALUES]:
                config.entries_by_split.setdefault(split, []).extend(entries)
    if list(config.entries_by_split) == [UNASSIGNED_SPLIT]:
        config.entries_by_split = {"train": config.entries_by_split[UNASSIGNED_SPLIT]}
    return config


def _name_numbered_classes(declared_count: Any, path: Path) -> list[str]:
    """Return the names in a sibling `classes.txt`, or else the indices as names."""
    count_type = Annotated[int, msgspec.Meta(ge=1, le=MAX_CLASS_COUNT)]
    class_count = convert_to_schema(declared_count, count_type, path, f"{SCHEMA_TITLE} with `names` or `nc`")
    class_list_path = path.with_name("classes.txt")
    if class_list_path.is_file():
        return _read_class_list(class_list_path)
    return list(map(str, range(class_count)))


def _read_class_list(path: Path) -> list[str]:
    names = "\n".join(read_lines(path)).rstrip().split("\n")
    if "" in names:
        raise InputError(
            f"{path}, line {names.index('') + 1}: a blank line shifts the class indices; remove it"
        )
    return names
