"""Checks that no output of a command replaces one of its inputs, or the output of a concurrent command."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from layoutsynth.cli.option_specs import OptionSpec, list_fields
from layoutsynth.core.options import PathRole
from layoutsynth.errors import InputError
from layoutsynth.flows.config import DETECTOR_NAMES, GENERATOR_NAMES
from layoutsynth.storage.atomic_write import is_stream, lock_output_file
from layoutsynth.storage.output_directory import check_no_input_overlap
from layoutsynth.storage.output_metadata import METADATA_FILE_NAME

if TYPE_CHECKING:
    from layoutsynth.core.corpus import Corpus

ANNOTATION_SUFFIXES = (".json", ".gz")
MODEL_NAMES = (*GENERATOR_NAMES, *DETECTOR_NAMES)  # These are not paths.
MODEL_METAVARS = ("MODEL", "DETECTOR")
DIRECTORY_METAVARS = ("DIR", *MODEL_METAVARS)  # An output directory has its own lock.


def check_output_paths(options: BaseModel) -> None:
    """Raise `InputError` if an output path contains an input path, or is a file of an input model."""
    model_directories = list(find_paths(options, PathRole.MODEL))
    input_paths = [*find_paths(options, PathRole.INPUT), *model_directories]
    for output_path in find_paths(options, PathRole.OUTPUT):
        check_no_input_overlap(output_path, input_paths)
        for directory in model_directories:
            if output_path.is_file() and output_path.resolve().parent == directory.resolve():
                raise InputError(
                    f"writing {output_path} would replace a file of {directory}; choose another output path"
                )


@contextmanager
def lock_output_files(options: BaseModel) -> Iterator[None]:
    """Lock every output file of a command, or raise `InputError` if another command is writing one."""
    paths_by_target = {
        path.resolve(): path
        for spec, path in _list_paths(options)
        if spec.path_role is PathRole.OUTPUT and spec.metavar not in DIRECTORY_METAVARS
    }
    with ExitStack() as stack:
        for path in paths_by_target.values():
            if not path.is_dir() and not is_stream(path):
                stack.enter_context(lock_output_file(path))
        yield


def check_dataset_not_replaced(options: BaseModel, location: str | Path, corpora: Iterable["Corpus"]) -> None:
    """Raise `InputError` if an output path contains files of the dataset that was read from `location`."""
    existing_outputs = [path for path in find_paths(options, PathRole.OUTPUT) if path.exists()]
    if not existing_outputs:
        return
    dataset_path = Path(location).resolve()
    # Images in memory have no path.
    image_paths = {getattr(image, "path", None) for corpus in corpora for image in corpus.images}
    symbolic_links = set(filter(Path.is_symlink, dataset_path.rglob("*")))
    for output_path in existing_outputs:
        target = output_path.resolve()
        used_paths = set(filter(None, image_paths))
        if not target.is_file():
            used_paths = {path.parent for path in used_paths}  # There are far fewer to resolve.
        contains_input = any(path.resolve().is_relative_to(target) for path in used_paths | symbolic_links)
        # Annotations inside the dataset may belong to a split that was not read.
        if contains_input or (target.is_relative_to(dataset_path) and _may_contain_annotations(output_path)):
            raise InputError(
                f"writing {output_path} would replace files of {location}; choose another output path"
            )


def find_paths(options: BaseModel, role: PathRole) -> Iterator[Path]:
    """Return the paths in every field of `options`, or of a nested model, that is annotated with `role`."""
    return (path for spec, path in _list_paths(options) if spec.path_role is role)


def _list_paths(options: BaseModel) -> Iterator[tuple[OptionSpec, Path]]:
    values = dict(options)
    for spec in list_fields(type(options)):
        match values[spec.field_name]:
            case BaseModel() as nested_options:
                yield from _list_paths(nested_options)
            case _ if spec.path_role is None:
                continue
            case str() as name if (
                name in MODEL_NAMES
                and spec.metavar in MODEL_METAVARS
                and spec.path_role is not PathRole.OUTPUT
            ):
                continue
            case str() | Path() as path:
                yield spec, Path(path)
            case list() | tuple() as paths:
                yield from ((spec, Path(path)) for path in paths)
            case dict() as paths_by_name:
                yield from ((spec, Path(path)) for path in paths_by_name.values())


def _may_contain_annotations(path: Path) -> bool:
    from layoutsynth.formats.split_names import is_dataset_directory

    if path.suffix.lower() in ANNOTATION_SUFFIXES:
        return True
    return (path / METADATA_FILE_NAME).exists() and is_dataset_directory(path.resolve())
