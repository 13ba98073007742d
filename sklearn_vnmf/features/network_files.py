"""Locate, download and hash the files of a pretrained network."""

import hashlib
import os
from collections.abc import Iterable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from .._utils.parameter_names import format_parameter

# Only configuration and safetensors, neither of which can contain code.
_LEGACY_PATTERNS = [
    "config.json",
    "*preprocessor_config.json",
    "*.safetensors",
    "*.safetensors.index.json",
]
# transformers prefers the image processor in processor_config.json to preprocessor_config.json.
_DOWNLOAD_PATTERNS = [*_LEGACY_PATTERNS, "processor_config.json"]
# If peft is installed, transformers also applies an adapter that is in a local directory.
_HASH_PATTERNS = [*_DOWNLOAD_PATTERNS, "adapter_config.json"]


def locate_network(model: str, revision: str | None, download: bool) -> tuple[Path, str]:
    """Return the directory of a network's files, and its revision.

    The revision is the commit of a network from the Hub, or the hash of a local directory's files.
    """
    if not all(map(find_spec, ["torch", "transformers", "PIL"])):
        raise ImportError(
            "A pretrained network requires torch and transformers. In a clone of sklearn_vnmf, "
            'run: pip install ".[pretrained]"'
        )
    directory = Path(model).expanduser()
    if directory.is_dir():
        actual_revision = _hash_directory(directory)
        if revision not in (None, actual_revision, _hash_directory_legacy(directory)):
            raise ValueError(
                f"The network in {model} has revision {actual_revision}, expected {revision}."
            )
    else:
        directory = _fetch_snapshot(model, revision, download)
        actual_revision = directory.name
    if not any(directory.glob("*.safetensors")):
        raise ValueError(
            f"The network {model} has no safetensors. Other weight formats are not read, because "
            "they can contain code."
        )
    return directory, actual_revision


@lru_cache(maxsize=16)
def _fetch_snapshot(model: str, revision: str | None, download: bool) -> Path:
    from huggingface_hub import snapshot_download

    try:
        directory = snapshot_download(
            model,
            revision=revision,
            allow_patterns=_DOWNLOAD_PATTERNS,
            local_files_only=not download,
        )
    except (OSError, ValueError) as error:
        name = model if revision is None else f"{model}, revision {revision},"
        option = format_parameter("download", True)
        if download:
            reason = f"could not be downloaded from Hugging Face ({str(error).splitlines()[0]})"
        else:
            reason = f"is not fully cached. Allow its download with {option}"
        raise FileNotFoundError(f"The network {name} is not a directory, and {reason}.") from error
    return Path(directory)


def _hash_directory(directory: Path) -> str:
    """Hash the names and contents of a network's files. The result is never a legacy hash."""
    paths = _list_files(directory, _HASH_PATTERNS)
    return _hash_strings(f"{path.name} {_hash_file(path)}\n" for path in paths)


def _hash_directory_legacy(directory: Path) -> str:
    """Return the revision that version 0.2.0 stored, which omits processor_config.json."""
    return _hash_strings(map(_hash_file, _list_files(directory, _LEGACY_PATTERNS)))


def _list_files(directory: Path, patterns: list[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in directory.glob(pattern)})


def _hash_strings(strings: Iterable[str]) -> str:
    return hashlib.sha256("".join(strings).encode()).hexdigest()[:40]


def _hash_file(path: Path) -> str:
    status = os.stat(path)
    return _hash_file_version(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=64)
def _hash_file_version(path: Path, version: tuple[int, ...]) -> str:
    """Return the SHA-256 of a file. ``version`` is only a cache key."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
