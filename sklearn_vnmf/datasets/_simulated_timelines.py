"""Random timelines, and the weights with which their actions are blended."""

import numpy as np

from ..timelines.segments import Segment, Timeline

_TRANSITION_SECONDS = 0.4  # The duration of the linear blend between two poses.


def sample_timeline(
    labels: list[str],
    duration: float,
    pause_range: tuple[float, float],
    rng: np.random.RandomState,
    bout_range: tuple[float, float] = (2.0, 5.0),
) -> Timeline:
    """Fill ``duration`` seconds with random permutations of ``labels``, separated by pauses."""
    timeline: Timeline = []
    start = round(rng.uniform(*pause_range), 1)
    while labels and start < duration:
        for label in rng.permutation(labels).tolist():
            end = round(start + rng.uniform(*bout_range), 1)
            if start < duration:
                timeline.append(Segment(start, min(end, float(duration)), label))
            start = round(end + rng.uniform(*pause_range), 1)
    return timeline


def compute_blend_weights(timeline: Timeline, label: str, times: np.ndarray) -> np.ndarray:
    """Return the weight of the action ``label`` at each time, from 0 to 1."""
    weights = np.zeros(len(times))
    for segment in timeline:
        if segment.label == label:
            signed_distance = np.minimum(times - segment.start, segment.end - times)
            weights += np.clip(0.5 + signed_distance / _TRANSITION_SECONDS, 0, 1)
    return weights
