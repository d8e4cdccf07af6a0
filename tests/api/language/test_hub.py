"""`hf:` sources. The cache is huggingface_hub's own, and a stand-in fills it in place of a download."""

import json
from types import SimpleNamespace

import huggingface_hub.constants
import huggingface_hub.errors
import huggingface_hub.utils
import ingot
import pytest
from ingot._language.hub import fetch

SHARDS = ["model-1.safetensors", "model-2.safetensors"]
INDEX = json.dumps({"weight_map": dict(zip("ab", SHARDS, strict=True))})
FOLDER = {
    "config.json": "{}",
    "tokenizer.json": "{}",
    "chat_template.jinja": "",
    "model.safetensors.index.json": INDEX,
}
FOLDER |= dict.fromkeys(SHARDS, "")
UNNEEDED = dict.fromkeys(
    ["consolidated.safetensors", "pytorch_model.bin", "onnx/config.json", "model.py"], ""
)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path


@pytest.fixture
def listing(monkeypatch):
    """The names that a download has stored in the cache."""
    names = []

    def cached_tree(name, revision):
        if not names:
            raise huggingface_hub.errors.CachedRepoTreeNotFoundError
        return [SimpleNamespace(path=file) for file in names]

    monkeypatch.setattr(huggingface_hub, "get_cached_repo_tree", cached_tree)
    return names


@pytest.fixture
def remote(cache, listing, monkeypatch):
    """The files of org/name, by name."""
    files = {}

    def download(name, revision, allow_patterns):
        repository, commit = cache / f"models--{name.replace('/', '--')}", "0" * 40
        snapshot = repository / "snapshots" / commit
        for folder in [snapshot, repository / "refs"]:
            folder.mkdir(parents=True, exist_ok=True)
        (repository / "refs" / (revision or "main")).write_text(commit)
        listing[:] = files
        for file in huggingface_hub.utils.filter_repo_objects(files, allow_patterns=allow_patterns):
            (snapshot / file).write_text(files[file])
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda name, revision: list(files))
    return files


@pytest.mark.parametrize("source", ["hf:org/name", "hf:org/name@v1"])
def test_only_the_needed_files_are_fetched_and_only_once(remote, monkeypatch, source):
    remote |= FOLDER | UNNEEDED
    folder = fetch(source)
    assert {file.name for file in folder.iterdir()} == set(FOLDER)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", None)
    assert fetch(source) == folder


@pytest.mark.parametrize("has_listing", [True, False])
@pytest.mark.parametrize("file", FOLDER)
def test_a_cache_that_lacks_a_file_is_completed(remote, listing, file, has_listing):
    remote |= FOLDER
    (fetch("hf:org/name") / file).unlink()
    if not has_listing:
        listing.clear()
    assert (fetch("hf:org/name") / file).exists()


def test_offline_a_cache_that_may_lack_a_file_is_not_trusted(remote, listing, monkeypatch):
    remote |= FOLDER
    folder = fetch("hf:org/name")
    (folder / "chat_template.jinja").unlink()
    monkeypatch.setattr(huggingface_hub, "list_repo_files", huggingface_hub.HfApi().list_repo_files)
    with pytest.raises(ingot.Error, match="not wholly in the cache"):
        fetch("hf:org/name")
    listing.clear()
    with pytest.raises(ingot.Error, match=f"as they are, give their folder, {folder}$"):
        fetch("hf:org/name")


def test_a_single_file_of_weights_comes_before_the_shards(remote):
    remote |= FOLDER | {"model.safetensors": ""}
    assert [file.name for file in fetch("hf:org/name").glob("*.safetensors")] == ["model.safetensors"]


def test_a_gguf_file_is_fetched_with_its_other_parts(remote):
    parts = ["q8-00001-of-00002.gguf", "q8-00002-of-00002.gguf"]
    remote |= dict.fromkeys(["q4.gguf", *parts], "")
    first = fetch(f"hf:org/name/{parts[0]}")
    assert [first.name, *sorted(file.name for file in first.parent.iterdir())] == [parts[0], *parts]


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        (
            ["a.gguf", "b.gguf"],
            "hf:org/name",
            "has no config.json; name a GGUF file .* one of a.gguf, b.gguf",
        ),
        (["a.gguf"], "hf:org/name/c.gguf", "has no c.gguf; .* one of a.gguf"),
        (["config.json", "pytorch_model.bin"], "hf:org/name", "hf:org/name has no model.safetensors$"),
        ([], "hf:org/na--me", "cannot fetch hf:org/na--me: Cannot have --"),
        ([], "hf:name", '"hf:name" is not like hf:ORG/NAME'),
    ],
)
def test_what_is_missing_is_named(remote, files, source, message):
    remote |= dict.fromkeys(files, "{}")
    with pytest.raises(ingot.Error, match=message):
        fetch(source)


def test_a_name_without_its_prefix_is_not_fetched(cache):
    with pytest.raises(ingot.Error, match=r"there is no folder org/name; .* is hf:org/name$"):
        ingot.LanguageModel("org/name")


def test_offline_a_model_that_is_not_cached_is_an_error(cache):
    with pytest.raises(ingot.Error, match="cannot fetch hf:org/name: it is not wholly in the cache"):
        ingot.LanguageModel("hf:org/name")
