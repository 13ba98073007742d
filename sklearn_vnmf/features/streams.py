"""Load the streams of a clip as arrays of shape (frames, block rows, block columns, channels)."""

import numpy as np

from .._utils import constraints
from ..clips.clip import Clip
from ..clips.joined import get_joined_clips
from ..decomposition.mirror_symmetry import blend_with_mirror

#: The constraint on a parameter that lists offsets in rows of a sequence.
LAGS = constraints.Constraint(
    lambda lags: (
        isinstance(lags, tuple | list | range)
        and all(map(constraints.allow_integers().is_satisfied_by, lags))
    ),
    "a sequence of positive integers",
)
#: The feature count, grid and mirror pairs of a stream. Model files store it as a plain tuple.
type StreamLayout = tuple[int, tuple[int, int], tuple[int, ...] | None]


def get_stream_layouts(clip: Clip) -> list[StreamLayout]:
    """Return the layout of each stream in ``clip``. A stream without a grid is one block."""
    return [
        (stream.shape[1], stream.description.grid or (1, 1), stream.description.mirror_pairs)
        for stream in get_joined_clips(clip)
    ]


def load_streams(clip: Clip, layouts: list[StreamLayout], mirror_weight: float) -> list[np.ndarray]:
    """Return the streams, divided by their joint peak and blended with their mirror images."""
    widths = [width for width, _, _ in layouts]
    cells = get_joined_clips(clip)
    if [cell.shape for cell in cells] == [(len(clip), width) for width in widths]:
        sequences = [np.asarray(cell, np.float32) for cell in cells]  # Avoids concatenating them.
    else:
        sequences = np.split(np.asarray(clip, np.float32), np.cumsum(widths)[:-1], axis=1)
    peak = max(max(frames.max(), -frames.min()) for frames in sequences) or np.float32(1)
    streams = []
    for frames, (_, grid, mirror_pairs) in zip(sequences, layouts, strict=True):
        stream = (frames / peak).reshape(len(frames), *grid, -1)
        if mirror_pairs:
            stream = blend_with_mirror(stream, mirror_pairs, mirror_weight)
        streams.append(stream)
    return streams


def compute_rms_norm(stream: np.ndarray) -> float:
    """Return the root mean square of the frames' norms, which is the weight of the stream."""
    return float(np.linalg.norm(stream)) / len(stream) ** 0.5


def upsample_to_finest_grid(streams: list[np.ndarray]) -> list[np.ndarray]:
    """Resample the streams to their finest grid by nearest neighbour, preserving each RMS norm."""
    finest_grid = np.max([stream.shape[1:3] for stream in streams], 0)
    upsampled = []
    for stream in streams:
        for axis, n_blocks in enumerate(finest_grid, 1):
            if stream.shape[axis] != n_blocks:
                rms_norm = compute_rms_norm(stream)
                indices = np.rint(np.linspace(0, stream.shape[axis] - 1, n_blocks)).astype(int)
                stream = stream.take(indices, axis)
                stream = stream * (rms_norm / (compute_rms_norm(stream) or 1))
        upsampled.append(stream)
    return upsampled


def project_randomly(blocks: np.ndarray, max_channels: int) -> np.ndarray:
    """Reduce the last axis to at most ``max_channels`` by a fixed Gaussian random projection."""
    if blocks.shape[-1] <= max_channels:
        return blocks
    return blocks @ np.random.RandomState(0).standard_normal((blocks.shape[-1], max_channels))
