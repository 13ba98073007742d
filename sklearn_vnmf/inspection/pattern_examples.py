"""The patterns that are most specific to each class, and the video patches that excite them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._utils import constraints
from .._utils.introspection import get_clip_model_steps
from .._utils.linalg import normalize_l2
from .._utils.pixels import to_unit_grey
from .._utils.sampling import sample_uniform_indices
from ..base import Stage
from ..clips.clip import Clip
from ..clips.estimator import validate_targets
from ..clips.joined import find_nearest_frames
from ..features.network_embedding import split_pretrained_streams
from ..features.pooling import compute_block_bounds
from ..features.space_time_patterns import SpaceTimePatterns
from ..features.streams import get_stream_layouts
from ..features.temporal_embedding import TemporalEmbedding
from ..model_selection.cross_fitting import take_rows
from .tracing import Stream, trace_streams

_MAX_CLIPS_PER_CLASS = 10
# The extent of a patch around a block of the first layer, in rows of the sequence and in blocks.
_FIRST_LAYER_RADII = 2, 1


class PatternExamples(NamedTuple):
    """One pattern, and the patches with its largest activations, each from another clip."""

    label: Any  #: The class that the pattern is specific to.
    pattern: int
    correlation: float  #: Between membership of the class and the pattern's activation in a clip.
    patches: list[np.ndarray]  #: Each is (3, H, W): the first, central and last frame.
    patch_labels: list[Any]  #: The class of each patch's clip.


class _ClipActivations(NamedTuple):
    """A summary of the activations in one clip, with one entry per pattern."""

    totals: np.ndarray
    peaks: np.ndarray
    peak_positions: np.ndarray  #: The row of the sequence, the block row and the block column.


def find_pattern_examples(
    model: Any, X: Any, y: Any, stream: str | None, n_patterns: int, n_examples: int
) -> list[PatternExamples]:
    """Return ``n_patterns`` patterns per class, of ``stream`` or else of the second layer."""
    constraints.allow_integers().check("n_patterns", n_patterns)
    constraints.allow_integers().check("n_examples", n_examples)
    steps = get_clip_model_steps(model, "PatternDisplay.from_examples")
    check_consistent_length(X, y)
    labels = column_or_1d(validate_targets(y))
    check_classification_targets(labels)
    indices = _sample_classes(labels)
    labels = labels[indices]
    X = Stage().fit_transform(take_rows(X, indices))  # One column of validated clips.

    traced_streams, remaining_steps = trace_streams(steps, X[0, 0])
    embedding = remaining_steps[0]
    layer = embedding.patterns_ if isinstance(embedding, TemporalEmbedding) else None
    _check_stream(stream, traced_streams, has_second_layer=layer is not None)
    videos, cells = _transform_to_sequences(steps[: -len(remaining_steps)], X)
    if stream is None and layer is not None:
        sequences, _ = split_pretrained_streams(embedding._prepare_clips(cells, reset=False)[0])
        sequences = embedding._match_row_rates(sequences)
        activations = [_summarize_second_layer(layer, sequence) for sequence in sequences]
        radii = max(layer.lags, default=0), layer.block_offset
    else:
        stream_index = [traced.name for traced in traced_streams].index(str(stream))
        sequences = list(cells[:, stream_index])
        activations = [_summarize_first_layer(sequence) for sequence in sequences]
        radii = _FIRST_LAYER_RADII

    totals, peaks, positions = map(np.array, zip(*activations, strict=True))
    results = []
    for label in np.unique(labels).tolist():
        correlations = compute_class_correlations(totals, labels == label)
        for pattern in np.argsort(-correlations, kind="stable")[:n_patterns].tolist():
            rows = np.argsort(-peaks[:, pattern], kind="stable")[:n_examples]
            patches = [
                extract_patch(videos[row], sequences[row], positions[row, pattern], *radii)
                for row in rows
            ]
            correlation = float(correlations[pattern])
            results.append(
                PatternExamples(label, pattern, correlation, patches, labels[rows].tolist())
            )
    return results


def compute_class_correlations(totals: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Return each pattern's correlation, over clips, of ``is_member`` and its activation.

    The ``totals`` (clips, patterns) of a clip are Hellinger-normalized first.
    """
    roots = normalize_l2(np.sqrt(totals), 1)
    return normalize_l2(is_member - is_member.mean()) @ normalize_l2(roots - roots.mean(0), 0)


def extract_patch(
    video: Clip, sequence: Clip, position: Sequence[int], max_lag: int, block_offset: int
) -> np.ndarray:
    """Return the pixels (3, H, W) of a neighbourhood of the block at ``position`` in ``sequence``.

    A neighbourhood that extends beyond the frame is shifted inside it.
    """
    grid = np.max([grid for _, grid, _ in get_stream_layouts(sequence)], 0)
    extent = np.minimum(2 * block_offset + 1, grid)
    first_block = np.clip(np.subtract(position[1:], block_offset), 0, grid - extent)
    bounds = compute_block_bounds(video.shape[1:3], tuple(grid.tolist())).reshape(*grid, 4)
    top, _, left, _ = bounds[*first_block]
    _, bottom, _, right = bounds[*(first_block + extent - 1)]
    rows = np.clip(position[0] + np.array([-max_lag, 0, max_lag]), 0, len(sequence) - 1)
    frames = video[find_nearest_frames(video, sequence)[rows]]
    return to_unit_grey(frames)[:, top:bottom, left:right]


def _check_stream(stream: str | None, traced_streams: list[Stream], has_second_layer: bool) -> None:
    options: list[str | None] = [
        traced.name
        for traced in traced_streams
        if traced.cell.description.grid and traced.video.description.is_video
    ]
    if not options:
        raise ValueError("model must have a stream that pools responses to X, a video, on a grid.")
    if has_second_layer:
        options.insert(0, None)
    if stream not in options:
        raise ValueError(
            f"stream must be one of {options} for this model, got {stream!r}. None selects the "
            "second layer."
        )


def _sample_classes(labels: np.ndarray) -> np.ndarray:
    """Return the indices of at most ``_MAX_CLIPS_PER_CLASS`` uniformly spaced clips per class."""
    class_indices = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if len(class_indices) < 2:
        raise ValueError(f"y must have at least 2 classes, got {len(class_indices)}.")
    return np.concatenate(
        [rows[sample_uniform_indices(len(rows), _MAX_CLIPS_PER_CLASS)] for rows in class_indices]
    )


def _transform_to_sequences(steps: list[Any], X: np.ndarray) -> tuple[list[Clip], np.ndarray]:
    """Return the last videos among X and the outputs of ``steps``, and the last output."""
    videos = X
    for step in steps:
        X = step.transform(X)
        if X.shape[1] == 1 and X[0, 0].description.is_video:
            videos = X
    return list(videos[:, 0]), X


def _summarize_second_layer(layer: SpaceTimePatterns, sequence: Clip) -> _ClipActivations:
    neighbourhoods = layer._sample_neighbourhoods(layer._load_streams(sequence))
    activations, _ = layer._compute_activations(neighbourhoods)
    return _summarize_activations(activations, neighbourhoods.positions)


def _summarize_first_layer(sequence: Clip) -> _ClipActivations:
    ((_, grid, _),) = get_stream_layouts(sequence)
    blocks = np.asarray(sequence).reshape(len(sequence), *grid, -1)
    positions = np.indices(blocks.shape[:3]).reshape(3, -1).T
    return _summarize_activations(np.square(blocks).reshape(len(positions), -1), positions)


def _summarize_activations(activations: np.ndarray, positions: np.ndarray) -> _ClipActivations:
    return _ClipActivations(
        activations.sum(0), activations.max(0), positions[activations.argmax(0)]
    )
