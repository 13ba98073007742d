"""The user's image of the arena without its subjects."""

import os
from typing import Any

import numpy as np

from .._utils.pixels import to_unit_grey
from ..clips.clip import Clip


def read_empty_arena(empty_arena: Any) -> np.ndarray | None:
    """Return the grey image of a path or an array, with white at 1; or None for None."""
    if empty_arena is None:
        return None
    is_path = isinstance(empty_arena, str | os.PathLike)
    source = Clip(empty_arena) if is_path else Clip.from_image(empty_arena)
    return to_unit_grey(source[:1])[0]


def crop_empty_arena(image: np.ndarray, clip: Clip) -> np.ndarray:
    """Return the clip's region of ``image``, which shows either that or the whole frame."""
    cropped = image if image.shape == clip.shape[1:3] else image[clip.inside]
    if cropped.shape != clip.shape[1:3]:
        raise ValueError(
            f"empty_arena has shape {image.shape}, but the frames of {clip.name} have shape "
            f"{clip.shape[1:3]}. Give an image of that size from the same camera."
        )
    return cropped
