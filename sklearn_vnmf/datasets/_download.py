"""Atomic download and extraction of a data set's files."""

import os
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any


def get_dataset_directory(name: str, data_home: Any) -> Path:
    """Return the directory of the data set ``name``."""
    root = data_home or os.environ.get("SKLEARN_VNMF_DATA") or "~/sklearn_vnmf_data"
    return Path(root).expanduser() / name


def fetch_file(
    target: Path,
    url: str,
    download_if_missing: bool,
    *,
    known_hash: str | None = None,
    required_bytes: bytes = b"",
) -> Path:
    """Ensure that ``target`` exists: the file at ``url``, or a directory with a zip file's content.

    A zip file in the parent directory of ``target`` is used instead of ``url``, unverified. A
    download must match ``known_hash``, in pooch's format ``"algorithm:digest"``, if there is one. A
    download that is not a zip file must also contain ``required_bytes``.
    """
    if target.exists():
        return target
    name = url.rsplit("/", 1)[1]
    source = target.with_name(name)
    if not (download_if_missing or source.exists()):
        raise FileNotFoundError(
            f"{target} is missing. Put {name} in {target.parent}, or pass download_if_missing=True."
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as staging_directory:
        try:
            if not source.exists():
                import pooch  # Slow to import.

                path = pooch.retrieve(url, known_hash, name, staging_directory, progressbar=True)
                source = Path(path)
            if source.suffix == ".zip":
                content_directory = Path(staging_directory, "content")
                shutil.unpack_archive(source, content_directory)
                source = content_directory
            elif required_bytes not in source.read_bytes():
                raise OSError("it is not the expected file")
        except (OSError, ValueError, zipfile.BadZipFile) as error:  # ValueError: hash mismatch.
            raise OSError(
                f"Cannot fetch {url}: {str(error).rstrip('.')}. Try again, or put {name} in "
                f"{target.parent}."
            ) from error
        source.rename(target)
    return target
