"""Parquet datasets on the Hugging Face Hub, addressed as `hf://datasets/OWNER/NAME[@REVISION][/PATH]`."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

import msgspec
from huggingface_hub import HfApi, cached_assets_path, constants

from layoutsynth.errors import InputError
from layoutsynth.formats.annotation_files import AnnotationFiles, group_by_split
from layoutsynth.formats.registry import FORMATS
from layoutsynth.storage.atomic_write import atomic_output_file
from layoutsynth.storage.downloads import limit_hub_timeout

URI_PATTERN = re.compile(r"hf://datasets/([^/@]+/[^/@]+)(?:@(refs/[^/]+/[^/]+|[^/]+))?(?:/(.*))?")
SHARD_NAME_PATTERN = re.compile(r"(.*)-\d+-of-(\d+)")

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class HubDataset:
    uri: str
    repository: str
    revision: str
    path_pattern: str  # a directory, a file or a glob
    is_offline: bool = False  # the Hub did not answer, so only the cache is used

    @classmethod
    def from_uri(cls, uri: str) -> Self:
        uri = re.sub("^hf:/+", "hf://", uri)  # `Path` collapses the double slash
        match = URI_PATTERN.fullmatch(uri)
        if not match:
            raise InputError(f"{uri}: expected hf://datasets/OWNER/NAME[@REVISION][/PATH]")
        repository, revision, path = match.groups(default="")
        return cls(
            uri=uri, repository=repository, revision=unquote(revision) or "main", path_pattern=path.strip("/")
        )

    def list_shards(self) -> AnnotationFiles:
        """Return the repository paths of the shards, without downloading them."""
        try:
            with _translate_client_errors(f"{self.uri} cannot be listed"):
                names = HfApi().list_repo_files(self.repository, repo_type="dataset", revision=self.revision)
        except InputError as error:
            self.is_offline = True
            shards = self._list_cached_shards()
            if shards is None:
                raise
            logger.warning("%s; using the cached copy", error)
            return shards
        # Offline, this list distinguishes a complete cache from a partial one.
        with suppress(OSError), atomic_output_file(self._get_listing_path()) as temporary_path:
            temporary_path.write_bytes(msgspec.json.encode(names))
        return self._group_shards(names)

    def download_shards(self, shards: AnnotationFiles) -> AnnotationFiles:
        """Download `shards`, and return their paths in the cache of the Hub client."""
        if not self.is_offline:
            shard_count = sum(map(len, shards.paths_by_split.values()))
            logger.info("Downloading %d shards of %s", shard_count, self.uri)
        local_paths = {
            split: list(map(self._download_shard, paths)) for split, paths in shards.paths_by_split.items()
        }
        return replace(shards, paths_by_split=local_paths)

    def _get_listing_path(self) -> Path:
        directory = cached_assets_path("layoutsynth", self.repository, assets_dir=constants.HF_ASSETS_CACHE)
        return directory / f"{quote(self.revision, safe='')}.json"

    def _list_cached_shards(self) -> AnnotationFiles | None:
        """Return the shards in the last file list, or else those in the cache, or None if there are none."""
        with suppress(OSError, msgspec.DecodeError):
            return self._group_shards(
                msgspec.json.decode(self._get_listing_path().read_bytes(), type=list[str])
            )
        try:
            with _translate_client_errors(self.uri):
                snapshot = HfApi().snapshot_download(
                    self.repository,
                    repo_type="dataset",
                    revision=self.revision,
                    allow_patterns=self._get_patterns(),
                    local_files_only=True,
                )
        except InputError:
            return None
        names = [path.relative_to(snapshot).as_posix() for path in Path(snapshot).rglob("*.parquet")]
        if not any(map(self._matches_shard, names)):
            return None
        self._check_shard_counts(names)
        shards = self._group_shards(names)
        # The repository may have splits that are not cached, and the cached one must not replace them.
        return replace(shards, has_splits=None not in shards.paths_by_split)

    def _check_shard_counts(self, names: list[str]) -> None:
        """Compare the number of cached shards with the total in names such as `train-00000-of-00004`."""
        if re.search(r"[*?\[]|\.parquet$", self.path_pattern):
            return  # a subset was requested
        matches = map(SHARD_NAME_PATTERN.match, filter(self._matches_shard, names))
        for (stem, total), count in Counter(match.groups() for match in matches if match).items():
            if count < int(total):
                raise InputError(
                    f"{self.uri} cannot be listed, and only {count} of the {int(total)} shards of {stem} "
                    "are cached"
                )

    def _group_shards(self, names: list[str]) -> AnnotationFiles:
        shard_paths = [Path(name) for name in sorted(names) if self._matches_shard(name)]
        if not shard_paths:
            raise InputError(f"{self.uri} matches no Parquet files")
        shards = group_by_split(FORMATS["parquet"], shard_paths, Path())
        for paths in shards.paths_by_split.values():
            directories = sorted({path.parent.as_posix() for path in paths})
            if len(directories) > 1:
                raise InputError(
                    f"{self.uri} has several configurations, {directories}; append one to the URI"
                )
        return shards

    def _get_patterns(self) -> list[str]:
        return [self.path_pattern, f"{self.path_pattern}/*"] if self.path_pattern else ["*.parquet"]

    def _matches_shard(self, name: str) -> bool:
        return name.endswith(".parquet") and any(
            fnmatchcase(name, pattern) for pattern in self._get_patterns()
        )

    def _download_shard(self, repository_path: Path) -> Path:
        name = repository_path.as_posix()
        limit_hub_timeout()
        failure = "is not cached, and the Hub is unreachable" if self.is_offline else "cannot be downloaded"
        with _translate_client_errors(f"{self.uri}: {name} {failure}"):
            return Path(
                HfApi().hf_hub_download(
                    self.repository,
                    name,
                    repo_type="dataset",
                    revision=self.revision,
                    local_files_only=self.is_offline,
                )
            )


@contextmanager
def _translate_client_errors(message: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client raises its own errors and those of its HTTP library
        raise InputError(f"{message}: {error}") from None
