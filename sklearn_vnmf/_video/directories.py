"""Directory listings in natural sort order."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dv", ".flv", ".gif", ".h264", ".hevc", ".m2ts", ".m4v", ".mj2"),
    *(".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob"),
    *(".webm", ".wmv", ".y4m"),
}
TIFF_SUFFIXES = {".btf", ".tf2", ".tf8", ".tif", ".tiff"}
IMAGE_SUFFIXES = TIFF_SUFFIXES | {".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".webp"}
_IGNORED_PREFIXES = ".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"
_INTEGER_PATTERN = re.compile(r"(\d+)")
_DECIMAL_PATTERN = re.compile(r"(\d+(?:\.\d+)?)")


def _make_sort_key(path: Path, number_pattern: re.Pattern[str] = _INTEGER_PATTERN) -> list[Any]:
    """Return a natural sort key, which orders 2 before 10."""
    tokens = enumerate(number_pattern.split(path.name))
    return [[Decimal(token) if i % 2 else token.casefold() for i, token in tokens], path.name]


def list_visible_entries(directory: Path) -> list[Path]:
    """List a directory in natural order, without hidden and system entries."""
    paths = (path for path in directory.iterdir() if not path.name.startswith(_IGNORED_PREFIXES))
    return sorted(paths, key=_make_sort_key)


def list_numbered_images(directory: Path) -> list[Path]:
    """List the images whose names contain a number, in numeric order."""
    images = [
        path
        for path in list_visible_entries(directory)
        if path.suffix.lower() in IMAGE_SUFFIXES and _INTEGER_PATTERN.search(path.stem)
    ]
    # Digits after a point are a fraction (0.04, 0.2) or a counter (1.9, 1.10). The two orders
    # differ only if the digit count varies, and then only a counter has trailing zeros.
    if any(re.search(r"\d\.\d+0(?!\d)", image.stem) for image in images):
        return images
    return sorted(images, key=lambda image: _make_sort_key(image, _DECIMAL_PATTERN))


def check_single_series(images: list[Path]) -> None:
    """Raise ValueError unless the image names differ only in their numbers."""
    if not images:
        raise ValueError("it is a directory without numbered images")
    series = sorted({_DECIMAL_PATTERN.sub("#", image.name.casefold()) for image in images})
    if len(series) > 1:
        raise ValueError(f"it mixes the image series {series[:3]}; use one directory per series")
