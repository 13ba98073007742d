"""Feature sequences with known timelines."""

import numpy as np

import sklearn_vnmf as sv
from sklearn_vnmf.timelines.intervals import find_unscored_segments


def make_planted_sequence(timeline, seconds, seed, fps=10, noise=0.5):
    """Return a noisy sequence in which each of the behaviours a to d raises its own feature."""
    times = (np.arange(round(seconds * fps)) + 0.5) / fps
    features = noise * np.random.default_rng(seed).standard_normal((len(times), 4))
    for start, end, label in timeline:
        features[(start <= times) & (times < end), "abcd".index(label)] += 1
    return sv.Clip(features, fps=fps)


def make_timeline(seed, labels="ab", seconds=40):
    rng, timeline, time = np.random.default_rng(seed), [], 1.0
    while time < seconds - 5:
        timeline.append((time, time + rng.uniform(1.5, 3.5), labels[len(timeline) % len(labels)]))
        time = timeline[-1][1] + rng.uniform(1, 2)
    return timeline


def make_planted_dataset(count, timeline_factory=make_timeline, seconds=40, **options):
    y = [timeline_factory(seed) for seed in range(count)]
    return [make_planted_sequence(y[seed], seconds, seed, **options) for seed in range(count)], y


def make_small_classifier(**parameters):
    return sv.BoutClassifier(n_landmarks=80, **parameters)


def reveal_segments(timelines, segments, seconds):
    """Return ``timelines`` with all time outside ``segments`` unscored."""
    revealed = []
    for index, timeline in enumerate(timelines):
        intervals = [(start, end) for recording, start, end in segments if recording == index]
        revealed.append([*timeline, *find_unscored_segments(intervals, seconds)])
    return revealed
