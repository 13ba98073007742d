"""The frames and metadata of the results of ``Clip.map`` and ``Clip.with_frames``."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .arraylike import ArrayLike
from .description import Description
from .neighbours import iter_neighbour_stacks


def map_chunks(
    function: Callable[[np.ndarray], np.ndarray],
    neighbours: Sequence[int] | None,
    frame_shape: tuple[int, ...] | None,
    source: ArrayLike,
    indices: np.ndarray,
) -> Iterator[np.ndarray]:
    """Yield ``function(chunk)`` as float32, for the frames of ``source`` at ``indices``."""
    if neighbours is None:
        chunks = source.chunks(indices)
    else:
        chunks = iter_neighbour_stacks(source, indices, neighbours)
    for chunk in chunks:
        result = np.asarray(function(chunk), np.float32)
        expected_shape = len(chunk), *(result.shape[1:] if frame_shape is None else frame_shape)
        if result.shape != expected_shape or result.ndim < 2:
            raise ValueError(
                f"For frames of shape {chunk.shape} from {source.name}, {function!r} returned "
                f"shape {result.shape}. It must return a row for each frame, of constant shape."
            )
        yield result


def apply_ufunc(ufunc: np.ufunc, operands: list[Any], frames: np.ndarray) -> np.ndarray:
    """Call ``ufunc`` on ``operands``, with ``frames`` in place of each None."""
    return ufunc(*(frames if operand is None else operand for operand in operands))


def update_description(
    description: Description,
    input_shape: tuple[int, ...],
    output_shape: tuple[int, ...],
    changes: dict[str, Any],
) -> Description:
    """Apply ``changes``, and reset the channel metadata if the channel layout has changed."""
    if _get_channel_layout(output_shape) != _get_channel_layout(input_shape):
        changes = {"channels": "grey" if len(output_shape) == 3 else "other"} | changes
    return description.replace(**changes) if changes else description


def _get_channel_layout(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[1:] if len(shape) == 2 else (0, *(shape[3:] or (1,)))


def propagate_subject[Result: Any](source: Any, result: Result, rows: Any = slice(None)) -> Result:
    """Copy the boxes or the tracks of the clip ``source`` to ``result``, for a later crop."""
    if (source.boxes is None and source.tracks is None) or not result.description.is_video:
        return result
    if result.shape[1:3] != source.shape[1:3]:
        raise ValueError(
            f"{source.name} has boxes or tracks for frames of size {source.shape[1:3]}, but the "
            f"new frames have size {result.shape[1:3]}. Resize the frames after FigureCrop."
        )
    if source.tracks is None:
        result.boxes = source.boxes if source.boxes.ndim == 1 else source.boxes[rows]
    else:
        tracks = source.get_frame_tracks().select_frames(rows)
        result.tracks = replace(tracks, frames=np.arange(len(tracks)))
    result.region, result.subject = source.region, source.subject
    return result
