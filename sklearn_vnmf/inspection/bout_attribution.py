"""Occlusion attribution for one bout of a segmenter."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._utils.pixels import to_unit_grey
from .._utils.sampling import sample_uniform_indices
from ..clips.clip import Clip
from ..clips.joined import find_nearest_frames
from ..clips.rotated import rotate_upright
from ..clips.validation import as_clip
from ..segmentation.bout_classifier import BoutClassifier
from ..segmentation.step_status import StepStatus
from ..segmentation.time_grid import find_step_rows
from ..timelines.segments import END_TOLERANCE, UNSCORED, Segment, as_timeline
from .bout_scores import ScoredRecording, ScoreWindow, compute_log_odds
from .explanation import Explanation
from .feature_sources import FeatureSource, get_stream_prefix, trace_fields, trace_sources
from .heatmaps import compute_heatmaps
from .occlusion import Occluder

_N_BOUT_PERIODS = 6
_MAX_BOUT_FRAMES, _MAX_CONTEXT_FRAMES = 120, 40  # The latter on each side.
_MAX_WINDOW_STEPS = 600  # A longer bout is scored in parts, which bounds the memory.


class _Relevances(NamedTuple):
    streams: dict[str, float]
    patterns: dict[str, np.ndarray]
    blocks: np.ndarray
    periods: np.ndarray


def explain_bout(steps: list[Any], recording: Any, bout: Any, label: Any) -> Explanation:
    """Implement :func:`explain` for the ``steps`` of a fitted segmenter."""
    *transformers, classifier = steps
    if not isinstance(classifier, BoutClassifier):
        name = type(classifier).__name__
        raise ValueError(f"explain requires a segmenter that ends in BoutClassifier, got {name}.")
    segment, has_label = _validate_bout(bout, label, classifier.classes_.tolist())
    scored = ScoredRecording(classifier, trace_sources(transformers, [recording]))
    start, stop = _find_step_range(segment, scored)
    bout_steps = _select_scored_steps(segment, scored.status, start, stop)
    if not has_label:
        segment = segment._replace(label=_find_most_probable_label(scored, bout_steps))
    period_edges = _make_period_edges(start, stop, scored.context.spans[1:], len(scored.status))

    gains = scored.compute_normalization_gains()
    splits = np.flatnonzero(np.diff((bout_steps - start) // _MAX_WINDOW_STEPS)) + 1
    total_log_odds, parts = 0.0, []
    for window_steps in np.split(bout_steps, splits):
        window = ScoreWindow(scored, gains, window_steps, segment.label)
        total_log_odds += window.total_log_odds
        parts.append(_measure_window(window, period_edges))
    relevances = _sum_relevances(parts, 1 / len(bout_steps))

    frame_steps = np.concatenate(list(_sample_steps(start, stop, period_edges)))
    frames, frame_steps = _read_frames(scored, frame_steps)
    when = relevances.periods[np.searchsorted(period_edges, frame_steps, "right") - 1]
    heat, heat_against = np.zeros((2, *frames.shape))
    if relevances.blocks.any() and heat.size:
        fields = _read_fields(scored.sources, frames)
        heat, heat_against = compute_heatmaps(
            fields, frames, relevances.patterns, relevances.blocks, when
        )
    descriptions = {
        name: occluder.cell.description
        for name, occluder in _list_occluders(window)
        if name in relevances.patterns and occluder.cell.description.components is not None
    }
    return Explanation(
        label=segment.label,
        margin=total_log_odds / len(bout_steps),
        patterns=relevances.patterns,
        components={name: np.array(d.components) for name, d in descriptions.items()},
        channels={name: d.components_channels for name, d in descriptions.items()},
        where=relevances.blocks,
        when=when,
        frames=rotate_upright(np.asarray(frames), frames),
        frame_numbers=frames.frame_numbers,
        track=frames.track,
        heat=rotate_upright(heat, frames),
        heat_against=rotate_upright(heat_against, frames),
        clip=as_clip(recording, "any") if heat.size else scored.clip,
        bout=segment,
        times=frames.seconds(),
        streams=relevances.streams,
    )


def _validate_bout(bout: Any, label: Any, behaviours: list[Any]) -> tuple[Segment, bool]:
    """Return ``bout`` as a segment with the label to explain, and whether one was given."""
    if bout is None:
        raise ValueError(
            "For a segmenter, explain requires a bout. Pass bout=(start, end) in seconds, or a "
            "Segment from the timeline that model.predict returns."
        )
    is_interval = isinstance(bout, tuple | list | np.ndarray) and len(bout) == 2
    try:
        (segment,) = as_timeline([(*bout, None) if is_interval else bout])
    except ValueError:
        raise ValueError(
            "bout must be one Segment, or (start, end) in seconds with 0 <= start <= end, got "
            f"{bout!r}."
        ) from None
    if label is not None and label != segment.label:
        segment = Segment(segment.start, segment.end, label)
    if segment.label == UNSCORED:
        raise ValueError(f"bout is UNSCORED, so it has no label to explain: {bout!r}.")
    if segment.label not in [None, *behaviours]:
        raise ValueError(f"label must be one of {behaviours}; got {segment.label!r}.")
    return segment, label is not None or not is_interval


def _find_step_range(bout: Segment, scored: ScoredRecording) -> tuple[int, int]:
    """Return the range of steps whose centres are in ``bout``, or else the step at its centre."""
    edges = scored.edges
    if bout.start >= edges[-1] or bout.end > edges[-1] + END_TOLERANCE:
        raise ValueError(
            f"bout must lie within the {edges[-1]:g} s of {scored.clip.name}, got {bout.start:g} "
            f"to {bout.end:g} s."
        )
    start, stop = np.searchsorted((edges[:-1] + edges[1:]) / 2, bout[:2]).tolist()
    if start == stop:
        start = int(np.searchsorted(edges[1:-1], (bout.start + bout.end) / 2, "right"))
    return start, max(stop, start + 1)


def _select_scored_steps(bout: Segment, status: np.ndarray, start: int, stop: int) -> np.ndarray:
    steps = start + np.flatnonzero(status[start:stop] == StepStatus.NORMAL)
    if not len(steps):
        is_empty = (status[start:stop] == StepStatus.EMPTY).all()
        reason = "the arena is empty" if is_empty else "that time is UNSCORED"
        raise ValueError(
            f"The classifier has no scores from {bout.start:g} to {bout.end:g} s, because {reason}."
        )
    return steps


def _find_most_probable_label(scored: ScoredRecording, steps: np.ndarray) -> Any:
    def compute_margin(label: Any) -> float:
        return compute_log_odds(scored.classifier, scored.scores, label)[steps].mean()

    return max([*scored.classifier.classes_.tolist(), None], key=compute_margin)


def _make_period_edges(start: int, stop: int, spans: np.ndarray, n_steps: int) -> np.ndarray:
    """Divide the bout evenly, and its context at each of ``spans`` steps from it."""
    inner_edges = np.linspace(start, stop, _N_BOUT_PERIODS + 1).round().astype(int)
    return np.unique(np.clip([*(start - spans), *inner_edges, *(stop + spans)], 0, n_steps))


def _list_occluders(window: ScoreWindow) -> list[tuple[str, Occluder]]:
    return [pair for e in window.excerpts for pair in zip(e.names, e.occluders, strict=True)]


def _measure_window(window: ScoreWindow, period_edges: np.ndarray) -> _Relevances:
    """Return the decreases in the total log odds of ``window``."""

    def occlude_channels(target: str, channels: Any, name: str, occluder: Occluder) -> Any:
        return occluder.occlude_channels(channels) if name == target else None

    def occlude_block(index: tuple[int, ...], name: str, occluder: Occluder) -> Any:
        return occluder.occlude_block(index, grid) if occluder.grid else None

    def measure_channels(name: str, channels: Any) -> float:
        return window.measure_occlusion(partial(occlude_channels, name, channels))

    occluders = _list_occluders(window)
    cell_counts = Counter(name for name, _ in occluders)
    streams = {name: measure_channels(name, slice(None)) for name in cell_counts}
    patterns = {}
    for name, occluder in occluders:
        if cell_counts[name] == 1:  # Posture and Kinematics have several cells.
            groups = occluder.channel_groups
            relevance = [measure_channels(name, group) / len(group) for group in groups]
            patterns[name] = np.repeat(relevance, list(map(len, groups)))
    n_rows, n_columns = np.max([o.grid or (1, 1) for _, o in occluders], 0).tolist()
    grid = n_rows, n_columns
    blocks = [window.measure_occlusion(partial(occlude_block, i)) for i in np.ndindex(grid)]
    periods = [window.measure_period(start, stop) for start, stop in pairwise(period_edges)]
    return _Relevances(streams, patterns, np.reshape(blocks, grid), np.array(periods))


def _sum_relevances(parts: list[_Relevances], factor: float) -> _Relevances:
    streams, patterns, blocks, periods = zip(*parts, strict=True)
    return _Relevances(
        {name: factor * sum(part[name] for part in streams) for name in streams[0]},
        {name: factor * np.sum([part[name] for part in patterns], 0) for name in patterns[0]},
        factor * np.sum(blocks, 0),
        factor * np.sum(periods, 0),
    )


def _sample_steps(start: int, stop: int, period_edges: np.ndarray) -> Iterator[np.ndarray]:
    """Yield uniformly spaced steps before, in and after the bout."""
    ranges = pairwise([period_edges[0], start, stop, period_edges[-1]])
    counts = _MAX_CONTEXT_FRAMES, _MAX_BOUT_FRAMES, _MAX_CONTEXT_FRAMES
    for (first, end), count in zip(ranges, counts, strict=True):
        if end > first:
            yield first + sample_uniform_indices(end - first, count)


def _read_frames(scored: ScoredRecording, steps: np.ndarray) -> tuple[Clip, np.ndarray]:
    """Return the distinct grey frames at ``steps``, and their steps. Sequences have no pixels."""
    sources = sorted(scored.sources, key=lambda source: source.pca is None)
    video = next((source.video for source in sources if source.video is not None), None)
    reference = scored.clip if video is None else video
    step_rows = find_step_rows(reference, reference, scored.edges)[steps]
    rows, indices = np.unique(step_rows, return_index=True)
    pixels = np.empty((len(rows), 0, 0), np.float32) if video is None else to_unit_grey(video[rows])
    return reference.with_frames(pixels, rows), steps[indices]


def _read_fields(sources: list[FeatureSource], frames: Clip) -> dict[str, Clip]:
    """Return the pattern responses of each stream, computed only at ``frames``."""
    fields = {}
    for source in sources:
        for name, field in trace_fields(source, get_stream_prefix(source, sources)).items():
            if field.description.channels == "responses":
                rows = np.unique(find_nearest_frames(field, frames))
                fields[name] = field.with_frames(field[rows], rows)
    return fields
