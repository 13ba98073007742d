"""The default segmenter on rests, empty arenas, scene changes and excerpts.

"simulated" trains one model per seed on four simulated subjects, and tests it on a fifth. "ceiling"
holds out one day of DATA/recordings/ceiling_falls at a time. UNSCORED time counts as wrong.
"""

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import make_parser, print_header, print_row
from recording_changes import FPS, SCENE_CHANGES, make_plate, render_empty_arena, render_timeline
from recordings import compute_frame_accuracy, compute_mean_confidence, load_falls, print_scores
from sklearn.model_selection import LeaveOneGroupOut

from sklearn_vnmf import UNSCORED, Clip, Segment, make_segmenter, metrics
from sklearn_vnmf.datasets import make_recordings

EXCERPT_SECONDS, MARGIN_SECONDS = 20, 2


def iter_simulated_cases(seed):
    """Yield the name, the frames and the true timeline of each condition."""
    timeline = make_recordings(1, frame_shape=(8, 8), random_state=seed)[1][0]
    frames, empty = render_timeline(timeline, 40, seed), render_empty_arena(30, seed)
    yield "clean", frames, timeline
    yield "360 s of rest after", render_timeline(timeline, 400, seed), timeline
    shifted = [(start + 30, end + 30, label) for start, end, label, _ in timeline]
    yield "30 s empty before and after", np.concatenate([empty, frames, empty]), shifted
    yield "empty throughout", empty, [(0, 30, None)]
    for label in "walk", "box", "jack", "crouch":
        yield f"{label} throughout", render_timeline([(-1, 31, label)], 30, seed), [(0, 30, label)]
    for name, change in SCENE_CHANGES.items():
        yield name, change(frames), timeline
    yield "four arenas", make_plate(40, seed), timeline


def measure_simulated(args):
    results = defaultdict(list)
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        X, y, _ = make_recordings(figure_scale=0.3, random_state=seed)
        model = make_segmenter(random_state=seed).fit(X, y)
        for name, frames, timeline in iter_simulated_cases(1000 + seed):
            predicted = model.predict([Clip(frames, fps=FPS)])
            accuracy = compute_frame_accuracy([timeline], predicted)
            results[name].append((accuracy, abs(compute_mean_confidence(predicted) - accuracy)))
    print_header("Condition", "Mean frame accuracy", "Minimum", "Largest calibration error")
    for name, rows in results.items():
        accuracies, errors = np.transpose(rows)
        print_row(name, accuracies.mean(), accuracies.min(), errors.max())


def compare_excerpts(model, frames, timeline):
    """Return for each excerpt the fraction of its interior that has the label of ``timeline``."""

    def make_comparable(segments, offset):
        labels = ["?" if segment.label == UNSCORED else segment.label for segment in segments]
        times = np.clip([segment[:2] for segment in segments] - offset, 0, duration)
        return [Segment(*span, label) for span, label in zip(times, labels, strict=True)]

    length, duration = EXCERPT_SECONDS * FPS, EXCERPT_SECONDS - 2 * MARGIN_SECONDS
    agreements = []
    for start in np.arange(0, len(frames) - length + 1, length):
        (excerpt,) = model.predict([Clip(frames[start : start + length], fps=FPS)])
        expected = make_comparable(timeline, start / FPS + MARGIN_SECONDS)
        actual = make_comparable(excerpt, np.float64(MARGIN_SECONDS))
        agreements.append(metrics.frame_accuracy(expected, actual))
    return agreements


def measure_ceiling(args):
    X, y, groups = load_falls(args.data)
    changes = {"clean": np.asarray} | {name: SCENE_CHANGES[name] for name in args.changes}
    predicted, agreements = defaultdict(lambda: [None] * len(X)), []
    for train, test in LeaveOneGroupOut().split(X, groups=groups):
        model = make_segmenter(random_state=args.first_seed)
        model.fit([X[i] for i in train], [y[i] for i in train], bouts__groups=groups[train])
        for index in test:
            seconds = X[index].seconds()
            frames = X[index][np.unique(np.floor(seconds * FPS + 0.3), return_index=True)[1]]
            for name, change in changes.items():
                (predicted[name][index],) = model.predict([Clip(change(frames), fps=FPS)])
            agreements += compare_excerpts(model, frames, predicted["clean"][index])
    print_header("Condition", "Frame accuracy", "Bout F1", "Bouts", "Mean confidence")
    for name, timelines in predicted.items():
        print_scores(name, y, timelines)
    print_header("Excerpts", "Agreement with the whole recording")
    print_row(len(agreements), np.mean(agreements))


PARTS = {"simulated": measure_simulated, "ceiling": measure_ceiling}

if __name__ == "__main__":
    cli = make_parser(__doc__, PARTS)
    cli.add_argument("data", type=Path, nargs="?", metavar="DATA")
    cli.add_argument("--seeds", type=int, default=6, help="number of simulated models")
    cli.add_argument("--first-seed", type=int, default=0)
    cli.add_argument("--changes", nargs="*", choices=SCENE_CHANGES, default=list(SCENE_CHANGES))
    args = cli.parse_args()
    warnings.filterwarnings("ignore", ".* is UNSCORED")
    for part in args.only:
        PARTS[part](args)
