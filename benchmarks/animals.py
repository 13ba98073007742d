"""The segmenter on animals from above, and the crops' heading alignment.

DATA has tracking/mouse_open_field (video.mp4 and reference.csv) and the clip set bsoid_mice. The
labels of the open field are derived from the reference pose by a rule, not annotated.
"""

import csv
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import load_dataset, make_folds, make_parser, measure_time, print_header, print_row
from scipy import ndimage
from sklearn.model_selection import GroupKFold, cross_val_predict

import sklearn_vnmf as sv
from sklearn_vnmf import metrics
from sklearn_vnmf._utils.run_lengths import find_run_boundaries
from sklearn_vnmf.datasets import make_recordings

BODY_LENGTH = 115  # Pixels, of the mouse in the open field.
MIN_TURN_RATE, MIN_RUN_SPEED = 50, 0.6  # Degrees and body lengths per second.
RATE_SIGMA = 0.2  # Seconds.
VARIANTS = {
    "default": {},
    "no kinematics": {"features__kinematics": "drop"},
    "kinematics alone": {"features__posture": "drop", "features__patterns": "drop"},
    "upright": {"crop__align": False},
}


def label_reference_pose(path, fps):
    """Return the label of each frame: turning left or right, else running, else slow."""
    with open(path, newline="") as file:
        rows = [(row["x"], row["y"], row["heading_degrees"]) for row in csv.DictReader(file)]
    poses = np.array(rows, float)
    poses[:, 2] = np.unwrap(poses[:, 2], period=360)
    x_rate, y_rate, turn_rate = fps * ndimage.gaussian_filter1d(poses, RATE_SIGMA * fps, 0, 1).T
    is_running = np.hypot(x_rate, y_rate) > MIN_RUN_SPEED * BODY_LENGTH
    conditions = [turn_rate < -MIN_TURN_RATE, turn_rate > MIN_TURN_RATE, is_running]
    return np.select(conditions, ["left", "right", "run"], "slow")


def load_open_field_quarters(data):
    """Return the four quarters of the video, the same rotated by 90 degrees, and the timelines."""
    directory = data / "tracking" / "mouse_open_field"
    fps = 1 / np.diff(sv.Clip(directory / "video.mp4").times).mean()
    frames = np.array_split(sv.read_video(directory / "video.mp4"), 4)
    timelines = []
    for labels in np.array_split(label_reference_pose(directory / "reference.csv", fps), 4):
        runs = pairwise(find_run_boundaries(labels))
        timelines.append([(start / fps, stop / fps, str(labels[start])) for start, stop in runs])
    clips = [sv.Clip(part, fps=fps) for part in frames]
    return clips, [sv.Clip(np.rot90(part, axes=(1, 2)), fps=fps) for part in frames], timelines


def score_timelines(y, predicted):
    """Return the frame accuracy and the bout F1, with unscored time counted as wrong."""
    scorers = metrics.frame_accuracy, metrics.bout_f1
    return [score(y, list(predicted), predicted_unscored="wrong") for score in scorers]


def make_variant(name, options):
    return sv.make_segmenter(memory=options.cache, random_state=0).set_params(**VARIANTS[name])


def run_open_field(options):
    clips, rotated_clips, y = load_open_field_quarters(options.data)
    print_header("Model", "Frame accuracy", "Bout F1", "Rotated: frame accuracy", "Bout F1")
    for name in options.variants:
        predictions = []
        for test in range(4):
            train = [index for index in range(4) if index != test]
            model = make_variant(name, options)
            model.fit([clips[index] for index in train], [y[index] for index in train])
            predictions.append(model.predict([clips[test], rotated_clips[test]]))
        upright, rotated = zip(*predictions, strict=True)
        print_row(name, *score_timelines(y, upright), *score_timelines(y, rotated))


def run_pairs(options):
    X, y, groups = make_recordings(12, view="top", paired=True, seconds=60)
    behaviours = sorted({bout.label for timeline in y for bout in timeline} - {None})
    print_header("Model", "Frame accuracy", "Bout F1", *(f"F1 of {name}" for name in behaviours))
    for name in options.variants:
        model = make_variant(name, options)
        predicted = list(cross_val_predict(model, X, y, groups=groups, cv=GroupKFold(2)))
        table = {row["label"]: row for row in metrics.agreement_table(y, predicted)}
        scores = [table[behaviour]["f1"] for behaviour in behaviours]
        print_row(name, *score_timelines(y, predicted), *scores)


def run_clips(options):
    paths, y, groups = load_dataset(options.data / "bsoid_mice")
    rotated = [sv.Clip(np.rot90(sv.read_video(path), axes=(1, 2)), fps=10) for path in paths]
    print_header("align", "Training clips", "The same, rotated", "Held-out group")
    for align in "auto", False:
        model = sv.make_two_stream(memory=options.cache, random_state=0)
        model.set_params(crop__align=align)
        held_out = np.mean(cross_val_predict(model, paths, y, cv=make_folds(y, groups)) == y)
        print_row(align, model.fit(paths, y).score(paths, y), model.score(rotated, y), held_out)


def run_speed(options):
    clips, _, y = load_open_field_quarters(options.data)
    print_header("Model", "CPU seconds to fit on 78 s of decoded frames", "To predict them")
    sv.make_segmenter(random_state=0).fit(clips[:1], y[:1])  # Compiles the kernels.
    for name in options.variants:
        model, fit_seconds = measure_time(make_variant(name, options).fit, clips, y)
        print_row(name, fit_seconds, measure_time(model.predict, clips)[1])


SECTIONS = {
    "open_field": run_open_field,
    "pairs": run_pairs,
    "clips": run_clips,
    "speed": run_speed,
}


def main():
    cli = make_parser(__doc__, SECTIONS)
    cli.add_argument("data", type=Path, metavar="DATA")
    cli.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    cli.add_argument("--cache", help="a cache directory, which invalidates the timings")
    options = cli.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for section in options.only:
        SECTIONS[section](options)


if __name__ == "__main__":
    main()
