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
    except Exception as error:  # Its classes differ among the HTTP clients that huggingface_hub has used.
        raise Error(f"cannot fetch {source}: {_reason(error)}") from error


class _Repository:
    def __init__(self, name: str, revision: str | None) -> None:
        self._name = name
        self._revision = revision

    def folder(self) -> Path:
        cached = self._cached("config.json")
        if cached and all(map(self._cached, ["tokenizer.json", *_weight_files(cached.parent)])):
            return cached.parent
        # The weights come last, so a download that was interrupted does not pass for a whole one.
        folder = self._download(_SMALL_FILES)
        self._expect(folder, ["config.json"])
        weights = _weight_files(folder)
        return self._expect(self._download(weights), weights)

    def gguf(self, file: str) -> Path:
        parts = _gguf_parts(file)
        cached = [self._cached(part) for part in parts]
        if cached[0] and all(cached):
            return cached[0]
        return self._expect(self._download(parts), parts) / file

    def _cached(self, file: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self._name, file, revision=self._revision)
        return Path(path) if isinstance(path, str) else None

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

    def _expect(self, folder: Path, files: list[str]) -> Path:
        """Returns the folder if it has the files. Otherwise the error offers the repository's GGUF files."""
        from huggingface_hub import list_repo_files

        missing = [file for file in files if not (folder / file).is_file()]
        if not missing:
            return folder
        message = f"{PREFIX}{self._name} has no {missing[0]}"
        listed = list_repo_files(self._name, revision=self._revision)
        if others := [file for file in listed if file.endswith(".gguf")]:
            message += f"; name a GGUF file as {PREFIX}{self._name}/FILE, which is one of {', '.join(others)}"
        raise Error(message)


def _weight_files(folder: Path) -> list[str]:
    shards = read_json(folder / _INDEX).get("weight_map")
    return sorted(set(shards.values())) if shards else ["model.safetensors"]


def _gguf_parts(file: str) -> list[str]:
    first = _FIRST_PART.fullmatch(file)
    if first is None:
        return [file]
    return [f"{first[1]}-{part:05}-of-{first[2]}.gguf" for part in range(1, int(first[2]) + 1)] or [file]


def _reason(error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return "the model is gated; accept its terms on its page, and run `hf auth login`"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "there is no such model; if it is private, run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "there is no such revision"
    cause = str(error.__cause__ or error).strip().partition("\n")[0]
    if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
        return f"it is not wholly in the cache, and the request failed: {cause}"
    return cause
