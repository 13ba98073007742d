"""Learning curves of suggested segments, against random ones, coverage alone and all annotations.

DATA is a directory as for recordings.py. There are four folds of groups. In each, the features are
fitted without labels on the training recordings, segments of 2 s in those get their labels from the
annotations, and the model is scored on the held-out recordings. Predicted UNSCORED time is wrong.
All methods use the same classifier. "Uniform" segments are drawn from all time, and "random in
view" ones from the candidates of the suggestions, which exclude an empty arena.
"""

import warnings
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from common import make_parser, measure_time, print_header, print_row
from motifs import make_feature_recordings
from recordings import load_falls, make_gestures, make_weizmann
from scipy import stats
from sklearn.model_selection import GroupKFold

from sklearn_vnmf import BoutClassifier, make_segmenter, metrics
from sklearn_vnmf.segmentation.candidate_pool import make_candidate_pool
from sklearn_vnmf.timelines.intervals import find_unscored_segments
from sklearn_vnmf.timelines.segments import as_timeline

DATASETS = {"falls": load_falls, "gestures": make_gestures, "weizmann": make_weizmann}
ROUND_SIZE, N_ROUNDS = 15, 4
SEGMENT_SECONDS = 2.0
RANDOM_COUNTS = 60, 120


def reveal_segments(timelines, segments, durations):
    """Return the parts of ``timelines`` within ``segments``, with all other time unscored."""
    revealed = []
    for index, (timeline, duration) in enumerate(zip(timelines, durations, strict=True)):
        intervals = [(start, end) for recording, start, end in segments if recording == index]
        parts = [
            (max(bout.start, start), min(bout.end, end), bout.label)
            for start, end in intervals
            for bout in as_timeline(timeline)
            if bout.start < end and start < bout.end
        ]
        revealed.append(parts + find_unscored_segments(intervals, duration))
    return revealed


def list_uniform_candidates(durations):
    """Return the (recording_index, start, end) of a segment every 0.5 s of all recordings."""
    return [
        (index, start, start + SEGMENT_SECONDS)
        for index, duration in enumerate(durations)
        for start in np.arange(0, duration - SEGMENT_SECONDS, 0.5)
    ]


def draw_random_segments(candidates, count, seed):
    """Return ``count`` disjoint segments from ``candidates``."""
    segments = []
    for row in np.random.default_rng(seed).permutation(len(candidates)):
        index, start, end = candidates[row]
        if not any(index == i and start < stop and first < end for i, first, stop in segments):
            segments.append((index, start, end))
        if len(segments) == count:
            break
    return segments


def iter_models(cells, y, groups, seed):
    """Yield (method, segment count) and the fitted classifier for each point of the curves."""
    pool = make_candidate_pool(cells, SEGMENT_SECONDS, random_state=seed)

    def fit_segments(segments):
        return BoutClassifier().fit(cells, reveal_segments(y, segments, pool.durations), groups)

    segments, model = [], None
    for round_number in range(1, N_ROUNDS + 1):
        timelines = reveal_segments(y, segments, pool.durations)
        probabilities = None if model is None else model.predict_proba(cells)
        segments += pool.select_segments(ROUND_SIZE, timelines, probabilities=probabilities)
        model = fit_segments(segments)
        yield ("suggested", round_number * ROUND_SIZE), model
    yield ("coverage only", len(segments)), fit_segments(pool.select_segments(len(segments)))
    baselines = {
        "random in view": list(zip(pool.recording_indices, *pool.intervals.T, strict=True)),
        "uniform": list_uniform_candidates(pool.durations),
    }
    for (name, candidates), count in product(baselines.items(), RANDOM_COUNTS):
        yield (name, count), fit_segments(draw_random_segments(candidates, count, seed))


def print_curves(name, X, y, groups, n_seeds, memory):
    complete, predictions = {}, defaultdict(lambda: defaultdict(dict))
    for train, test in GroupKFold(4).split(X, groups=groups):
        features = make_segmenter(memory=memory, random_state=0)[:-1]
        cells = features.fit_transform([X[i] for i in train])
        test_cells = features.transform([X[i] for i in test])
        training = cells, [y[i] for i in train], np.asarray(groups)[train]
        model = BoutClassifier().fit(*training)
        complete.update(zip(test, model.predict(test_cells), strict=True))
        for seed in range(n_seeds):
            for key, model in iter_models(*training, seed):
                predictions[key][seed].update(zip(test, model.predict(test_cells), strict=True))

    def compute_scores(predicted):
        timelines = [predicted[index] for index in range(len(X))]
        functions = metrics.frame_accuracy, metrics.bout_f1
        return [function(y, timelines, predicted_unscored="wrong") for function in functions]

    reference = compute_scores(complete)
    print_row(name, "all annotations", "", *reference, "", "", "")
    for key, runs in predictions.items():
        scores = np.array(list(map(compute_scores, runs.values())))
        errors = "{:.3f}, {:.3f}".format(*stats.sem(scores))
        print_row(name, *key, *scores.mean(0), errors, *(scores.mean(0) / reference))


def print_speed(hours):
    cells = make_feature_recordings(hours)
    pool, pool_seconds = measure_time(make_candidate_pool, cells, random_state=0, repeat=2)
    segments, round_seconds = measure_time(pool.select_segments, 60)
    y = [[(start, start + 5, "abc"[start % 3]) for start in range(0, 600, 10)]] * len(cells)
    timelines = reveal_segments(y, segments, pool.durations)
    model, fit_seconds = measure_time(BoutClassifier().fit, cells, timelines, repeat=2)
    probabilities, predict_seconds = measure_time(model.predict_proba, cells)
    _, next_seconds = measure_time(pool.select_segments, 1, timelines, probabilities=probabilities)
    print_row(hours, pool_seconds, round_seconds, fit_seconds, predict_seconds, next_seconds)


def main():
    cli = make_parser(__doc__, [*DATASETS, "speed"])
    cli.add_argument("data", type=Path)
    cli.add_argument("--cache", help="a directory for the crops and features")
    cli.add_argument("--seeds", type=int, default=6, help="of the selection (default: 6)")
    options = cli.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    columns = "frame accuracy", "bout F1", "standard errors", "relative accuracy", "relative F1"
    print_header("recordings", "labels", "segments", *columns)
    for name in filter(DATASETS.__contains__, options.only):
        print_curves(name, *DATASETS[name](options.data), options.seeds, options.cache)
    if "speed" in options.only:
        columns = "pool", "60 segments", "fit", "predict_proba", "next segment"
        print_header("hours of features", *(f"{column} (CPU s)" for column in columns))
        for hours in 1, 10:
            print_speed(hours)


if __name__ == "__main__":
    main()
