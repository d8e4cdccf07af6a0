"""Finds `hf:ORG/NAME` in huggingface_hub's cache, or else downloads the files that Ingot reads.

The cache comes first, so a model that is there loads with no request, and a slow network cannot delay it.
"""

import os
import re
import sys
from pathlib import Path

from ingot._language.extras import expect_package
from ingot._language.folder import read_json
from ingot._native import Error

PREFIX = "hf:"
_NAME = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(?:/(?P<file>[\w./+-]+\.gguf))?(?:@(?P<revision>.+))?")
_FIRST_PART = re.compile(r"(.*)-00001-of-(\d{5})\.gguf")

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_SMALL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    _INDEX,
]


def locate(source: str | os.PathLike[str]) -> Path:
    """Returns the folder or file of any source."""
    if isinstance(source, str) and source.startswith(PREFIX):
        return fetch(source)
    path = Path(source)
    if re.fullmatch(r"[\w-]+/[\w.-]+", str(path)) and path.suffix != ".gguf" and not path.parent.exists():
        raise Error(f"there is no folder {path}; the model of that name on Hugging Face is {PREFIX}{path}")
    return path


def fetch(source: str) -> Path:
    """Returns the local folder, or GGUF file, of `hf:ORG/NAME[/FILE.gguf][@REVISION]`."""
    name = _NAME.fullmatch(source.removeprefix(PREFIX))
    if name is None:
        raise Error(f'"{source}" is not like hf:ORG/NAME or hf:ORG/NAME/FILE.gguf')
    expect_package("huggingface_hub", f"fetching {source}")
    repository = _Repository(name["repository"], name["revision"])
    try:
        return repository.gguf(name["file"]) if name["file"] else repository.folder()
    except Error:
        raise
    except ValueError as error:  # huggingface_hub refuses the name.
        raise Error(f"cannot fetch {source}: {error}") from error
    except Exception as error:  # Its classes differ among the HTTP clients that huggingface_hub has used.
        raise Error(f"cannot fetch {source}: {repository.reason(error)}") from error


class _Repository:
    def __init__(self, name: str, revision: str | None) -> None:
        self._name = name
        self._revision = revision

    def folder(self) -> Path:
        """Most small files are optional, so only the repository's listing tells whether any is missing."""
        config, listed = self._cached("config.json"), self._cached_listing()
        if config and listed:
            needed = [file for file in _SMALL_FILES if file in listed] + _weight_files(config.parent, listed)
            if all(map(self._cached, needed)):
                return config.parent
        listed = self._listing()
        self._expect(listed, ["config.json"])
        weights = _weight_files(self._download(_SMALL_FILES), listed)
        self._expect(listed, weights)
        return self._download([*_SMALL_FILES, *weights])

    def gguf(self, file: str) -> Path:
        parts = _gguf_parts(file)
        cached = [self._cached(part) for part in parts]
        if cached[0] and all(cached):
            return cached[0]
        self._expect(self._listing(), parts)
        return self._download(parts) / file

    def _cached(self, file: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self._name, file, revision=self._revision)
        return Path(path) if isinstance(path, str) else None

    def _cached_listing(self) -> list[str]:
        """Returns the listing that an earlier download stored. Fetching single files stores none."""
        from huggingface_hub import errors, get_cached_repo_tree

        try:
            return [file.path for file in get_cached_repo_tree(self._name, revision=self._revision)]
        except errors.CachedRepoTreeNotFoundError:
            return []

    def _listing(self) -> list[str]:
        """This fails offline, where `snapshot_download` might return a folder that lacks files."""
        from huggingface_hub import list_repo_files

        return list(list_repo_files(self._name, revision=self._revision))

    def _download(self, files: list[str]) -> Path:
        from huggingface_hub import snapshot_download, utils

        is_silenced = not sys.stderr.isatty() and not utils.are_progress_bars_disabled()
        if is_silenced:
            utils.disable_progress_bars()
        try:
            return Path(snapshot_download(self._name, revision=self._revision, allow_patterns=files))
        finally:
            if is_silenced:
                utils.enable_progress_bars()

    def _expect(self, listed: list[str], files: list[str]) -> None:
        """Fails unless the repository has the files. The error offers its GGUF files."""
        missing = [file for file in files if file not in listed]
        if not missing:
            return
        message = f"{PREFIX}{self._name} has no {missing[0]}"
        if others := [file for file in listed if file.endswith(".gguf")]:
            message += f"; name a GGUF file as {PREFIX}{self._name}/FILE, which is one of {', '.join(others)}"
        raise Error(message)

    def reason(self, error: Exception) -> str:
        """Explains why a request failed."""
        from huggingface_hub import errors

        if isinstance(error, errors.GatedRepoError):
            return "the model is gated; accept its terms on its page, and run `hf auth login`"
        if isinstance(error, errors.RepositoryNotFoundError):
            return "there is no such model; if it is private, run `hf auth login`"
        if isinstance(error, errors.RevisionNotFoundError):
            return "there is no such revision"
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        message = f"it is not wholly in the cache, and the download failed: {cause}"
        if (config := self._cached("config.json")) and not self._cached_listing():
            message += f"; to use the cached files as they are, give their folder, {config.parent}"
        return message


def _weight_files(folder: Path, listed: list[str]) -> list[str]:
    """The single file comes before the shards, as it does when the folder is read."""
    shards = None if _WEIGHTS in listed else read_json(folder / _INDEX).get("weight_map")
    return sorted(set(shards.values())) if shards else [_WEIGHTS]


def _gguf_parts(file: str) -> list[str]:
    first = _FIRST_PART.fullmatch(file)
    if first is None:
        return [file]
    return [f"{first[1]}-{part:05}-of-{first[2]}.gguf" for part in range(1, int(first[2]) + 1)] or [file]
