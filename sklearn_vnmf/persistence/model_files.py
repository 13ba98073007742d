"""Model files, which run no code when they are loaded."""

import sys
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import __version__
from .._utils import constraints
from .._utils.atomic_write import check_output_path, write_bytes_atomically
from ..features.pretrained import find_pretrained_stages
from . import manifest, skops_io
from .archive import MAX_BYTES, Archive, ModelLoadError, build_zip, estimate_unpacked_size

# What zipfile, json, NumPy, skops and constructors raise for a damaged file.
_DAMAGE_ERRORS = (
    zipfile.BadZipFile, zlib.error, ArithmeticError, AttributeError, EOFError, LookupError,
    OSError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def save_model(model: Any, path: Any, *, overwrite: bool = False) -> None:
    """Write a fitted model to a file, atomically.

    The file contains a format version, the parameters and the fitted attributes. It contains no
    clips and no paths: every ``memory`` is saved as None, and a search as its ``best_estimator_``.

    Parameters
    ----------
    model : estimator
        Composed of this package's estimators, scikit-learn's and your own. Your own classes and
        functions are saved by name, without their code.
    path : path
        The file to write. An existing model file, or an empty file, is replaced.
    overwrite : bool, default=False
        Whether to replace an existing file of any other type, such as a video.

    Raises
    ------
    FileExistsError
        If ``path`` is a file of another type and ``overwrite`` is False.

    See Also
    --------
    load_model : Reads the file, also in later versions of this package.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_vnmf import SoftmaxClassifier, load_model, save_model
    >>> model = SoftmaxClassifier().fit([[0], [1]], ["rest", "wave"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save_model(model, pathlib.Path(directory, "model.vnmf"))
    ...     load_model(pathlib.Path(directory, "model.vnmf")).predict([[0.9]]).tolist()
    ['wave']
    """
    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise ValueError(f"model must be an estimator instance, got {model!r}.")
    check_output_path(path, overwrite, lambda file: not file.stat().st_size or is_model_file(file))
    members = manifest.encode_model(model, __version__)
    write_bytes_atomically(path, build_zip(members))
    size = sum(estimate_unpacked_size(name, len(data)) for name, data in members.items())
    if size > MAX_BYTES:
        warnings.warn(
            f"{path} unpacks to {size:,} bytes, so load_model will need max_bytes={2 * size}.",
            stacklevel=2,
        )


def load_model(
    path: Any, *, trusted: Sequence[Any] = (), download: bool = False, max_bytes: int = MAX_BYTES
) -> Any:
    """Read a model that :func:`save_model` wrote, without running code from the file.

    Parameters
    ----------
    path : path
        The file, from this version of the package or any earlier one.
    trusted : list of classes and functions, default=()
        Your own classes and functions that the model uses, such as a :class:`Stage`. They are
        matched by name.
    download : bool, default=False
        Whether to download a pretrained network that the model uses. If the network is not
        available locally and ``download`` is False, a warning names it.
    max_bytes : int, default=2**30
        The maximum unpacked size. A larger file is rejected before it is unpacked.

    Returns
    -------
    estimator
        The fitted model.

    See Also
    --------
    save_model : Writes the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> from sklearn_vnmf import load_model, save_model
    >>> def double(X):
    ...     return 2 * X
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save_model(FunctionTransformer(double), pathlib.Path(directory, "model.vnmf"))
    ...     load_model(pathlib.Path(directory, "model.vnmf"), trusted=[double]).transform(21)
    42
    """
    constraints.allow_integers().check("max_bytes", max_bytes)
    _TRUSTED_CONSTRAINT.check("trusted", trusted)
    with open(Path(path).expanduser(), "rb") as file:
        try:
            model = _read_model(Archive(file, max_bytes), trusted)
        except ModelLoadError as error:
            raise ValueError(f"{path} {error}") from None
        except _DAMAGE_ERRORS as error:
            raise ValueError(f"{path} is damaged, or is not a model file.") from error
    for network in find_pretrained_stages(model):
        try:
            network.set_params(download=download, device="cpu").check_available()
        except (ImportError, OSError, ValueError) as error:
            warnings.warn(f"{path} needs the network {network.model}. {error}", stacklevel=2)
    return model


def is_model_file(path: Path) -> bool:
    """Return whether any version of :func:`save_model` wrote this file, without loading it."""
    try:
        with open(path, "rb") as file:
            archive = Archive(file, sys.maxsize)
            if manifest.MANIFEST_MEMBER in archive:
                return "sklearn-vnmf" in archive.read_json(manifest.MANIFEST_MEMBER)["versions"]
            content = archive.read_json(skops_io.SCHEMA_MEMBER)["content"]
            return {"format", "model"} <= content.keys()
    except _DAMAGE_ERRORS:
        return False


_TRUSTED_CONSTRAINT = constraints.Constraint(
    lambda items: (
        isinstance(items, list | tuple | set)
        and all(callable(item) and hasattr(item, "__name__") for item in items)
    ),
    "a list of classes and functions, not of their names or instances",
)


def _read_model(archive: Archive, trusted: Sequence[Any]) -> Any:
    if manifest.MANIFEST_MEMBER in archive:
        content = archive.read_json(manifest.MANIFEST_MEMBER)
        _check_format(content["format"])
        model = manifest.decode_model(archive, content, trusted)
    else:  # Format 1 is a skops archive of {"format": 1, "model": model}.
        schema = archive.read_json(skops_io.SCHEMA_MEMBER)
        _check_format(int(schema["content"]["format"]["content"]))
        model = skops_io.load_object(archive, "", schema, [])["model"]
    if not hasattr(model, "get_params"):
        raise TypeError("The file does not contain an estimator.")
    return model


def _check_format(format_version: int) -> None:
    if format_version > manifest.FORMAT_VERSION:
        raise ModelLoadError(
            f"has format {format_version}, from a later version; upgrade sklearn_vnmf."
        )
