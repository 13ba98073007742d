"""The check, before any long work, that a command's outputs destroy nothing."""

import os
import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .._utils.atomic_write import check_output_path
from .._video.directories import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_numbered_images
from ..io.writing import ANNOTATION_SUFFIXES


class Output(NamedTuple):
    """A file that a command will write."""

    option: str  #: The option that names the file or its directory.
    path: str | Path
    suffixes: tuple[str, ...] = ()  #: The permitted suffixes; empty permits any.
    #: Whether an existing file may be replaced without ``--overwrite``.
    is_replaceable: Callable[[Path], bool] | None = None


def check_outputs(
    outputs: Iterable[Output],
    inputs: Iterable[Any],
    overwrite: bool,
    *,
    output_directories: Collection[Any] = (),
    annotation_directories: Collection[Path] = (),
) -> None:
    """Raise an error unless every output can be written without a loss of data.

    No output may be one of ``inputs`` or another output, by any name. Any other existing file
    needs ``overwrite``, and a video or image can be replaced only by its like. An input that is a
    directory stands for its numbered images. ``output_directories`` need not exist yet.
    No table may be written into ``annotation_directories``, whose tables are all read as input.
    """
    new_directories = {_resolve_path(path) for path in output_directories}
    new_directories = {path for path in new_directories if not path.exists()}
    for directory in new_directories:
        check_output_path(directory, overwrite=False)
    outputs = list(outputs)
    outputs_by_key: dict[Hashable, Output] = {}
    for output in outputs:
        # Case is ignored on every platform, since the file system of a new file is unknown.
        folded_path = unicodedata.normalize("NFC", str(_resolve_path(output.path))).casefold()
        for key in folded_path, _get_file_id(output.path):
            if (other := outputs_by_key.setdefault(key, output)) is not output:
                raise ValueError(
                    f"{other.option} and {output.option} would both write {output.path}. "
                    "Choose different paths."
                )
    for input_path in _expand_image_directories(inputs):
        if (conflict := outputs_by_key.get(_get_file_id(input_path))) is not None:
            raise ValueError(
                f"{conflict.option} would replace the input {input_path}. Choose another path "
                f"than {conflict.path}; an input is never replaced."
            )
    for output in outputs:
        _check_file_type(output)
        for directory in annotation_directories:
            _check_not_an_annotation(output, directory)
        if _resolve_path(output.path).parent not in new_directories:
            check_output_path(output.path, overwrite, output.is_replaceable)


def list_network_files(name: Any) -> list[Path]:
    """Return the files of a pretrained network if ``name`` is a directory."""
    return [path for path in Path(name).expanduser().glob("*") if path.is_file()] if name else []


def _check_file_type(output: Output) -> None:
    suffix = Path(output.path).suffix.lower()
    if output.suffixes and suffix not in output.suffixes:
        raise ValueError(
            f"{output.option} must end in {' or '.join(output.suffixes)}, got {output.path}."
        )
    # This also protects the videos that a source names but that are not loaded, or not yet.
    target = _resolve_path(output.path)
    is_media = target.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES and target.is_file()
    if is_media and suffix not in output.suffixes:
        raise ValueError(
            f"{output.option} would replace {output.path}, a video or image that may be an input. "
            "Choose another path."
        )


def _check_not_an_annotation(output: Output, directory: Path) -> None:
    path = _resolve_path(output.path)
    is_inside = _get_file_id(path.parent) == _get_file_id(directory)
    if is_inside and path.suffix.lower() in ANNOTATION_SUFFIXES:
        raise ValueError(
            f"{output.option} would write {output.path} among the annotations in {directory}, "
            "which are all read as input. Choose another directory."
        )


def _resolve_path(path: Any) -> Path:
    return Path(path).expanduser().resolve()


def _get_file_id(path: Any) -> Hashable:
    """Return a key that is equal for all names of a file: links, and spellings in any case."""
    resolved_path = _resolve_path(path)
    try:
        status = resolved_path.stat()
    except OSError:
        status = None
    if status is None or status.st_ino == 0:  # Some network file systems have no inode numbers.
        return "path", os.path.normcase(resolved_path)
    return status.st_dev, status.st_ino


def _expand_image_directories(paths: Iterable[Any]) -> Iterator[Any]:
    for path in paths:
        directory = Path(path).expanduser()
        yield from list_numbered_images(directory) if directory.is_dir() else [path]
