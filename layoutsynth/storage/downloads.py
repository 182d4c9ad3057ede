"""Pre-trained weights from the Hugging Face hub. A cached copy is used without any network request."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from huggingface_hub import constants, hf_hub_download, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from layoutsynth.errors import InputError

# The commits that the measured results were obtained with. Other repositories use their main branch.
PINNED_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/bert_uncased_L-2_H-128_A-2": "30b0a37ccaaa32f332884b96992754e246e48c5f",
    "microsoft/layoutlm-base-uncased": "30e3cdd39c11f09757b0fcf7598533d05052acef",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
MAX_TIMEOUT_SECONDS = 86_400


def limit_hub_timeout() -> None:
    """Cap `HF_HUB_ETAG_TIMEOUT`, because httpcore2 2.19 fails to connect with a timeout over 24 days."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)


def download_model_file(repository: str, file_name: str) -> Path:
    return _download(repository, partial(hf_hub_download, repository, file_name))


def download_model(repository: str, allow_patterns: Sequence[str]) -> Path:
    """Return a directory with the files of `repository` that match `allow_patterns`."""
    return _download(repository, partial(snapshot_download, repository, allow_patterns=list(allow_patterns)))


def _download(repository: str, fetch: Callable[..., str]) -> Path:
    limit_hub_timeout()
    # With a commit as the revision, the client returns a cached file before it makes any request.
    try:
        return Path(fetch(revision=PINNED_REVISIONS.get(repository)))
    except Exception as error:  # the client's transports raise many unrelated types
        try:
            return Path(fetch(revision=PINNED_REVISIONS.get(repository), local_files_only=True))
        except (LocalEntryNotFoundError, ValueError):
            raise InputError(
                f"cannot download {repository} from the Hugging Face hub: {error}. On a machine without a "
                "connection, copy ~/.cache/huggingface from one that has the model"
            ) from error
