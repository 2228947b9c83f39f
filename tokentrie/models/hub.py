"""Lists and downloads the files of a Hugging Face repository."""

from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

from tokentrie.errors import ModelError

LISTING_TIMEOUT_SECONDS = 30


class Repository:
    """A repository's files. With no network, those that huggingface_hub's cache holds."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._snapshot: Path | None = None
        self.sizes: dict[str, int | None]
        try:
            info = huggingface_hub.model_info(
                name, files_metadata=True, timeout=LISTING_TIMEOUT_SECONDS
            )
            self.sizes = {file.rfilename: file.size for file in info.siblings or []}
        except Exception as error:  # Which HTTP library raises depends on the hub's version.
            self._snapshot = _cached_snapshot(name)
            self._failure = _explain(name, error)
            if self._snapshot is None:
                raise self._failure from error
            files = (path for path in self._snapshot.rglob("*") if path.is_file())
            self.sizes = {path.relative_to(self._snapshot).as_posix(): None for path in files}

    def lacks(self, what: str) -> ModelError:
        """The error for something that is not among the files."""
        return self._failure if self._snapshot else ModelError(f"{self.name} has no {what}")

    def download(self, file: str) -> Path:
        if file not in self.sizes:
            raise self.lacks(f"file {file}")
        if self._snapshot:
            return self._snapshot / file
        try:
            path = Path(huggingface_hub.hf_hub_download(self.name, file))
            # The hub trusts whatever is in its cache, even a file that has since been cut short.
            if self.sizes[file] not in (None, path.stat().st_size):
                path = Path(huggingface_hub.hf_hub_download(self.name, file, force_download=True))
        except Exception as error:
            raise _explain(f"{self.name}/{file}", error) from error
        return path


def _cached_snapshot(name: str) -> Path | None:
    try:
        return Path(
            huggingface_hub.snapshot_download(name, local_files_only=True, ignore_patterns="*")
        )
    except (OSError, HFValidationError):
        return None


def _explain(name: str, error: Exception) -> ModelError:
    if isinstance(error, GatedRepoError):
        return ModelError(f"{name} is gated: accept its terms on Hugging Face and set HF_TOKEN")
    if isinstance(error, RepositoryNotFoundError | HFValidationError):
        return ModelError(
            f"{name} is neither a local path nor a repository on Hugging Face "
            "(for a private one, set HF_TOKEN)"
        )
    return ModelError(
        f"{name} is not on this device, and downloading it from Hugging Face failed ({error}); "
        "check the network and free disk space, or give the path of a local model"
    )
