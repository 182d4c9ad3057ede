"""Stored models: a directory with `model.json` and `weights.safetensors`. Nothing is unpickled."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from layoutsynth.errors import InputError
from layoutsynth.storage.output_metadata import OutputKind

METADATA_FILE_NAME = "model.json"
WEIGHTS_FILE_NAME = "weights.safetensors"

type Tensors = dict[str, torch.Tensor]


class _Header(msgspec.Struct):
    kind: str = msgspec.field(name="kind")
    format_version: int = msgspec.field(name="format_version")


@dataclass(frozen=True, kw_only=True)
class ModelFormat[Metadata]:
    """The stored schema of one kind of model."""

    kind: OutputKind
    version: int  # written by `write`; `read` also accepts every earlier one
    metadata_type: type[Metadata]  # a msgspec struct that names the keys of `model.json`
    # For each attribute of the project's modules, its stored name. It applies to whole dot-separated parts of
    # a tensor name; indices and the attributes of library modules are stored unchanged.
    tensor_names: Mapping[str, str]

    def write(self, directory: Path, metadata: Metadata, tensors: Tensors) -> None:
        content = msgspec.to_builtins(_Header(self.kind, self.version)) | msgspec.to_builtins(metadata)
        (directory / METADATA_FILE_NAME).write_bytes(
            msgspec.json.format(msgspec.json.encode(content)) + b"\n"
        )
        cpu_tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
        (directory / WEIGHTS_FILE_NAME).write_bytes(save(_rename_tensors(cpu_tensors, self.tensor_names)))

    def read(self, directory: Path) -> tuple[Metadata, Tensors]:
        """Return the metadata, and the tensors under their attribute names."""
        if not (directory / METADATA_FILE_NAME).is_file():
            raise InputError(
                f"{directory} is not a {self.kind}: expected a directory with {METADATA_FILE_NAME} and "
                f"{WEIGHTS_FILE_NAME}"
            )
        content = (directory / METADATA_FILE_NAME).read_bytes()
        try:
            self._check_header(msgspec.json.decode(content, type=_Header), directory)
            metadata = msgspec.json.decode(content, type=self.metadata_type)
            tensors = load_file(directory / WEIGHTS_FILE_NAME)
        except (msgspec.DecodeError, SafetensorError) as error:
            raise InputError(f"the {self.kind} in {directory} is corrupt: {error}") from error
        attribute_names = {stored: attribute for attribute, stored in self.tensor_names.items()}
        return metadata, _rename_tensors(tensors, attribute_names)

    def _check_header(self, header: _Header, directory: Path) -> None:
        if header.kind != self.kind:
            raise InputError(f"{directory} contains a {header.kind}, not a {self.kind}")
        if header.format_version > self.version:
            raise InputError(
                f"{directory} has format version {header.format_version}, and this release reads up to "
                f"version {self.version}; upgrade layoutsynth"
            )


def resolve_model_directory(model: str | Path, pretrained_name: str, assets_directory: Path) -> Path:
    """Return the directory of `model`. The string `pretrained_name` means the model in `assets_directory`."""
    if model != pretrained_name:
        return Path(model)
    if Path(pretrained_name, METADATA_FILE_NAME).exists():
        raise InputError(
            f"{pretrained_name} names both the pretrained model and a directory; "
            f"write ./{pretrained_name} for the directory"
        )
    return assets_directory / pretrained_name


def get_weight_arrays(network: torch.nn.Module) -> list[np.ndarray]:
    """Return the state of `network` in a form that `compute_hash` accepts."""
    return [weight.numpy(force=True) for weight in network.state_dict().values()]


def load_weights(network: torch.nn.Module, tensors: Tensors, directory: Path) -> None:
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(
            f"{directory / WEIGHTS_FILE_NAME} does not match the network in {METADATA_FILE_NAME}"
        ) from error


def _rename_tensors(tensors: Tensors, new_names: Mapping[str, str]) -> Tensors:
    if not new_names:
        return tensors
    alternatives = "|".join(
        map(re.escape, sorted(new_names, key=len, reverse=True))
    )  # the longest match wins
    pattern = re.compile(rf"(?<![^.])(?:{alternatives})(?![^.])")
    return {pattern.sub(lambda match: new_names[match[0]], name): value for name, value in tensors.items()}
