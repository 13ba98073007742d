"""Occlusion attribution: the relevance of patterns, regions and periods to a prediction."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np

from .._utils.introspection import apply_transformers, flatten_steps, is_segmenter, unwrap_model
from .._utils.pixels import to_unit_grey
from .._utils.sampling import sample_uniform_indices
from ..classification.margins import compute_margins, has_multilabel_output
from ..clips.estimator import pack_cells
from ..clips.joined import find_nearest_frames, select_reference_clip
from ..clips.rotated import rotate_upright
from ..clips.validation import as_clip
from .bout_attribution import explain_bout
from .explanation import Explanation
from .heatmaps import compute_heatmaps
from .occlusion import Occluder
from .tracing import trace_streams

_N_PERIODS = 12
_MAX_FRAMES = 200
_PIXEL_GRID = (5, 5)  # The occlusion grid of a stream that has pixels instead of blocks.
_BATCH_BYTES = 2**24


def explain(model: Any, clip: Any, label: Any = None, *, bout: Any = None) -> Explanation:
    """Attribute a prediction to patterns, regions and periods of a clip or a bout, by occlusion.

    The clip is transformed until its streams are sequences. Each pattern, each spatial block and
    each twelfth of the clip is then occluded in turn, and the remaining steps are evaluated again.
    A stream's :class:`Description` defines its features; without a grid it has no blocks. In a
    model without sequences, blocks and periods are occluded in the last frames or fields.

    For a segmenter, the score is the mean log odds of the label over ``bout``, before decoding.
    Each stream, pattern and block is occluded throughout the bout and its nine seconds of context
    on each side: pooled responses are set to 0 before the projection of :class:`StreamPCA`, and
    other features, such as those of :class:`Posture`, to their training mean. The periods are the
    sixths of the bout, and its context up to 1, 3 and 9 seconds; in each, all features are set to
    their training mean. The recording is transformed once, and its crop windows and statistics are
    then fixed. Time that is ``UNSCORED`` or shows an empty arena is excluded from the score.

    Parameters
    ----------
    model : Pipeline
        A fitted model, as from :func:`make_two_stream` or :func:`make_segmenter`. A clip model may
        be a regressor or multi-label.
    clip : path, array or Clip
        The video; for a segmenter, the whole recording.
    label : object, default=None
        The class to explain or, for a 2-D y, a column index. None selects the predicted class, the
        label with the highest score, or a regressor's first target. For a bout, None selects its
        own label or, if it is (start, end), the most probable behaviour or background.
    bout : Segment or (start, end), default=None
        The interval to explain, in seconds. A segmenter requires it, and also accepts it as the
        third argument. Ignored by a clip model.

    Returns
    -------
    Explanation

    See Also
    --------
    sklearn_vnmf.plotting.ExplanationDisplay : Draws the result.

    Examples
    --------
    >>> import sklearn_vnmf as sv
    >>> clips, y, groups = sv.datasets.make_actions(3, actions=["walk", "box"], n_frames=20)
    >>> model = sv.make_two_stream(random_state=0).fit(clips[:4], y[:4])
    >>> explanation = sv.explain(model, clips[5])
    >>> explanation.label, explanation.patterns["motion"].shape
    ('box', (16,))

    For a bout:

    >>> timeline = segmenter.predict(["day9.mp4"])[0]  # doctest: +SKIP
    >>> sv.explain(segmenter, "day9.mp4", bout=timeline[3]).streams  # doctest: +SKIP
    """
    model = unwrap_model(model)
    if not is_segmenter(model):
        return _explain_clip(flatten_steps(model), clip, label)
    if bout is None and isinstance(label, tuple):
        bout, label = label, None
    return explain_bout(flatten_steps(model), clip, bout, label)


def _explain_clip(steps: list[Any], clip: Any, label: Any) -> Explanation:
    clip = as_clip(clip)
    streams, remaining_steps = trace_streams(steps, clip)
    reference = select_reference_clip([stream.cell for stream in streams])
    frame_periods = np.arange(len(reference)) * min(_N_PERIODS, len(reference)) // len(reference)
    occluders = [
        Occluder(stream.cell, frame_periods[find_nearest_frames(reference, stream.cell)])
        for stream in streams
    ]
    analysis = _OcclusionAnalysis(remaining_steps, occluders, label)
    indices = sample_uniform_indices(len(reference), _MAX_FRAMES)
    where = analysis.attribute_to_blocks()
    when = analysis.attribute_to_periods(frame_periods[-1] + 1)[frame_periods[indices]]
    patterns = {
        stream.name: analysis.attribute_to_channels(occluder)
        for stream, occluder in zip(streams, occluders, strict=True)
    }

    video = streams[0].video
    rows = find_nearest_frames(video, reference)[indices]
    frames = video.with_frames(to_unit_grey(video[rows]), rows)
    fields = {stream.name: stream.field for stream in streams}
    heat, heat_against = compute_heatmaps(fields, frames, patterns, where, when)
    descriptions = {
        stream.name: stream.cell.description
        for stream in streams
        if stream.cell.description.components is not None
    }
    return Explanation(
        label=analysis.label,
        margin=float(analysis.margin),
        patterns=patterns,
        components={name: np.array(d.components) for name, d in descriptions.items()},
        channels={name: d.components_channels for name, d in descriptions.items()},
        where=where,
        when=when,
        frames=rotate_upright(np.asarray(frames), frames),
        frame_numbers=frames.frame_numbers,
        track=frames.track,
        heat=rotate_upright(heat, frames),
        heat_against=rotate_upright(heat_against, frames),
        clip=clip,
    )


class _OcclusionAnalysis:
    """Measures the decrease in one label's margin when parts of the streams are occluded."""

    def __init__(self, steps: list[Any], occluders: list[Occluder], label: Any) -> None:
        *self.transformers, self.estimator = steps
        self.occluders = occluders
        features = self._transform([[occluder.get_unoccluded() for occluder in occluders]])
        margins = compute_margins(self.estimator, features)[0]
        self.label, self.column = _resolve_label(self.estimator, features, margins, label)
        self.margin = margins[self.column]

    def attribute_to_blocks(self) -> np.ndarray:
        """Return the relevance of each block of the finest grid among the streams."""
        grids = [o.grid if o.cell.ndim == 2 else _PIXEL_GRID for o in self.occluders if o.grid]
        n_rows, n_columns = np.max(grids or [(1, 1)], 0).tolist()
        grid = n_rows, n_columns
        samples = (
            [o.occlude_block(index, grid) for o in self.occluders] for index in np.ndindex(grid)
        )
        return self._compute_relevance(samples).reshape(grid)

    def attribute_to_periods(self, n_periods: int) -> np.ndarray:
        """Return the relevance of each period, plus its part of the unattributed margin."""
        samples = (
            [o.occlude_period(period) for o in self.occluders] for period in range(n_periods)
        )
        relevance = self._compute_relevance(samples)
        residual = self.margin - relevance.sum()
        # A regressor's prediction has no natural zero, so it has no meaningful residual.
        if hasattr(self.estimator, "classes_") and residual * self.margin > 0:
            period_energy = np.zeros(n_periods)
            for occluder in self.occluders:
                frame_energy = np.square(occluder.values).sum((1, 2, 3))
                period_energy += np.bincount(occluder.frame_periods, frame_energy, n_periods)
            relevance += residual * (period_energy / (period_energy.sum() or 1))
        return relevance

    def attribute_to_channels(self, target: Occluder) -> np.ndarray:
        """Return the relevance of each channel of one stream. A group's is divided evenly."""
        samples = (
            [
                o.occlude_channels(group) if o is target else o.get_unoccluded()
                for o in self.occluders
            ]
            for group in target.channel_groups
        )
        group_sizes = np.array([len(group) for group in target.channel_groups], int)
        return np.repeat(self._compute_relevance(samples) / group_sizes, group_sizes)

    def _compute_relevance(self, samples: Iterator[list[Any]]) -> np.ndarray:
        """Return the decrease in the margin for each sample, which has one cell per stream."""
        batch_size = max(1, _BATCH_BYTES // sum(o.values.nbytes for o in self.occluders))
        margins = [
            compute_margins(self.estimator, self._transform(batch))[:, self.column]
            for batch in batched(samples, batch_size, strict=False)
        ]
        return self.margin - np.concatenate([np.empty(0), *margins])

    def _transform(self, samples: Sequence[list[Any]]) -> Any:
        X = np.hstack([pack_cells(list(cells)) for cells in zip(*samples, strict=True)])
        return apply_transformers(self.transformers, X)


def _resolve_label(estimator: Any, X: Any, margins: np.ndarray, label: Any) -> tuple[Any, int]:
    """Return ``label``, or its default for the single sample in X, and its index in ``margins``."""
    if not hasattr(estimator, "classes_"):
        labels: list[Any] = [None] if len(margins) == 1 else list(range(len(margins)))
        default_label = labels[0]
    elif has_multilabel_output(estimator, X):
        labels, default_label = list(range(len(margins))), int(margins.argmax())
    else:
        labels, default_label = estimator.classes_.tolist(), estimator.predict(X).tolist()[0]
    label = default_label if label is None else label
    if label not in labels:
        raise ValueError(f"label must be one of {labels}; got {label!r}.")
    return label, labels.index(label)
