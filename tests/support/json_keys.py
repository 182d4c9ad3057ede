"""The keys of the JSON outputs of release 0.1.0 on the striped dataset. Later releases may only add keys."""

import json
from pathlib import Path

RELEASED_KEYS = json.loads((Path(__file__).parents[1] / "golden" / "json_keys.json").read_text())


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in the decoded JSON `value`."""
    paths = set()
    if isinstance(value, dict):
        for key, child in value.items():
            paths |= {prefix + key} | list_key_paths(child, f"{prefix}{key}.")
    elif isinstance(value, list):
        for child in value:
            paths |= list_key_paths(child, prefix)
    return paths


def find_missing_keys(output_name, value):
    return set(RELEASED_KEYS[output_name]) - list_key_paths(value)
