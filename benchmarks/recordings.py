"""Frame accuracy and bout F1 of the segmenter on held-out groups, and its time and memory.

DATA is a directory with recordings/ceiling_falls/events.csv, and with weizmann_silhouettes and
msr_action3d as directories of <class>/<person>_<rest> clips, which are joined into recordings here.
"""

import resource
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import baselines
import numpy as np
from common import GROUP_PATTERN, make_parser, measure_time, print_header, print_row
from sklearn.base import clone
from sklearn.model_selection import GroupKFold

from sklearn_vnmf import (
    UNSCORED,
    Clip,
    calibrate,
    label_timeline,
    make_segmenter,
    make_two_stream,
    metrics,
    read_video,
)
from sklearn_vnmf.datasets import load_recordings, load_video_folder, make_recordings

WEIZMANN_SCORED = "bend", "jack", "jump", "run", "walk", "wave2"
GESTURES = (
    *("draw_circle", "draw_tick", "draw_x", "forward_punch"),
    *("hammer", "hand_catch", "high_arm_wave", "high_throw"),
)


def load_clips_by_person(directory, labels=None):
    people = {}
    for path, label, person in zip(*load_video_folder(directory, GROUP_PATTERN), strict=True):
        if labels is None or label in labels:
            people.setdefault(person, {}).setdefault(str(label), []).append(read_video(path))
    return people


def join_clips(parts, fps):
    """Make a recording and its timeline from (frames, label)."""
    ends = np.cumsum([len(frames) for frames, _ in parts]) / fps
    timeline = [
        (end - len(frames) / fps, end, label)
        for (frames, label), end in zip(parts, ends, strict=True)
    ]
    return Clip(np.concatenate([frames for frames, _ in parts]), fps=fps), timeline


def load_falls(data):
    return load_recordings(data / "recordings" / "ceiling_falls" / "events.csv")


def make_weizmann(data, actions=None):
    """Actions in random order with frozen pauses. Of all ten, four are not scored."""
    rng, recordings = np.random.default_rng(1), []
    for person, clips in load_clips_by_person(data / "weizmann_silhouettes", actions).items():
        for _ in range(2):
            parts = []
            for action in rng.permutation(list(clips)).tolist():
                frames = clips[action][0]
                parts.append((frames, action if action in WEIZMANN_SCORED else None))
                parts.append((np.repeat(frames[-1:], rng.integers(12, 60), 0), None))
            recordings.append((*join_clips(parts, 25), person))
    return map(list, zip(*recordings, strict=True))


def make_gestures(data):
    """Eight similar arm gestures without a pause, mostly in one order, and some repeated."""
    rng, recordings = np.random.default_rng(1), []
    for person, clips in load_clips_by_person(data / "msr_action3d", GESTURES).items():
        for _ in range(2):
            parts = []
            for index in np.cumsum(rng.choice([1, 2, 3], 14, p=[0.75, 0.15, 0.1])):
                name = GESTURES[index % len(GESTURES)]
                for _ in range(rng.choice([1, 1, 2, 4]) if index % 2 else 1):
                    if name in clips:
                        parts.append((clips[name][rng.integers(len(clips[name]))], name))
            recordings.append((*join_clips(parts, 15), person))
    return map(list, zip(*recordings, strict=True))


def make_small_subjects(data):
    actions = "walk", "run", "box", "wave1", "wave2", "bend", "crouch"
    options = {"frame_shape": (240, 320), "figure_scale": 0.3, "noise": 0.015}
    return make_recordings(6, actions=actions, seconds=60, **options)


def make_overlapping(data):
    return make_recordings(6, seconds=60, overlap=True)


DATASETS = {
    "falls": load_falls,
    "weizmann": make_weizmann,
    "weizmann_unseen": make_weizmann,
    "gestures": make_gestures,
    "small": make_small_subjects,
    "overlapping": make_overlapping,
}
# Separate training recordings, of the same people in the same order.
TRAINING_DATASETS = {"weizmann_unseen": partial(make_weizmann, actions=WEIZMANN_SCORED)}


def predict_held_out(model, X, y, groups, n_folds, training=None):
    predicted, (X_train, y_train) = [None] * len(X), training or (X, y)
    for train, test in GroupKFold(min(n_folds, len(set(groups)))).split(X, y, groups):
        fitted = clone(model).fit(
            [X_train[i] for i in train],
            [y_train[i] for i in train],
            bouts__groups=np.take(groups, train),
        )
        for i, timeline in zip(test, fitted.predict([X[i] for i in test]), strict=True):
            predicted[i] = timeline
    return predicted


def compute_frame_accuracy(y, predicted):
    """Return the frame accuracy, with predicted UNSCORED time counted as wrong."""
    return metrics.frame_accuracy(y, predicted, predicted_unscored="wrong")


def compute_mean_confidence(predicted):
    """Return the duration-weighted mean confidence, which is 0 for a segment without one."""
    segments = [segment for timeline in predicted for segment in timeline]
    confidences = np.nan_to_num([segment.confidence for segment in segments])
    return np.average(confidences, weights=[segment.end - segment.start for segment in segments])


def print_scores(name, y, predicted):
    scored = [[s for s in timeline if s.label != UNSCORED] for timeline in predicted]
    table = metrics.agreement_table(y, scored)
    counts = (sum(row[key] for row in table) for key in ("predicted_bouts", "true_bouts"))
    scores = (
        compute_frame_accuracy(y, predicted),
        metrics.bout_f1(y, predicted, predicted_unscored="wrong"),
    )
    print_row(name, *scores, "{} / {}".format(*counts), compute_mean_confidence(predicted))


def measure_accuracy(arguments):
    print_header("Recordings", "Frame accuracy", "Bout F1", "Bouts", "Mean confidence")
    with tempfile.TemporaryDirectory() as cache:
        model = make_segmenter(network=arguments.network, memory=cache, random_state=arguments.seed)
        if arguments.network_alone:
            model["features"].set_params(posture="drop", patterns="drop", kinematics="drop")
        for name in arguments.sets:
            X, y, groups = DATASETS[name](arguments.data)
            training = (
                list(TRAINING_DATASETS[name](arguments.data))[:2]
                if name in TRAINING_DATASETS
                else None
            )
            print_scores(name, y, predict_held_out(model, X, y, groups, arguments.folds, training))


def measure_clip_models(arguments):
    """Label the Weizmann recordings with models of other people's clips of the scored actions."""
    X, y, groups = make_weizmann(arguments.data)
    directory = load_video_folder(arguments.data / "weizmann_silhouettes", GROUP_PATTERN)
    paths, labels, people = map(np.array, directory)
    print_header("Clips trained on", "Frame accuracy", "Bout F1", "Bouts", "Mean confidence")
    for name, actions in {"scored actions": WEIZMANN_SCORED, "all actions": labels}.items():
        predicted = [None] * len(X)
        for _, test in GroupKFold(arguments.folds).split(X, y, groups):
            is_training = np.isin(labels, actions) & ~np.isin(people, np.take(groups, test))
            model = make_two_stream(random_state=arguments.seed)
            model = calibrate(model, paths[is_training], labels[is_training], people[is_training])
            for i in test:
                predicted[i] = [
                    bout if bout.label in WEIZMANN_SCORED else bout._replace(label=None)
                    for bout in label_timeline(model, X[i])
                ]
        print_scores(name, y, predicted)


def measure_speed(arguments):
    """Compare with HOG/HOF features of the same file at 10 frames a second."""
    X, y, _ = load_falls(arguments.data)
    model = make_segmenter(random_state=0).fit(X[:2], y[:2])

    def read_at_10_fps(path, pixel_format):
        with av.open(str(path)) as container:
            frames = {int(frame.time * 10): frame for frame in container.decode(video=0)}
            return np.array([frame.to_ndarray(format=pixel_format) for frame in frames.values()])

    def extract_hoghof(path):
        frames = read_at_10_fps(path, "gray")
        for first in range(0, len(frames) - 24, 24):  # The baseline describes all of 25 frames.
            baselines.extract_hoghof(path, lambda *_, first=first: frames[first : first + 25])

    segmenter_seconds, hoghof_seconds = (
        measure_time(model.predict, [X[7]])[1],
        measure_time(extract_hoghof, X[7].source)[1],
    )
    print_header("Time against HOG/HOF")
    print_row(segmenter_seconds / hoghof_seconds)


def measure_memory(arguments):
    """Train on recordings of half an hour, and label one of a fifth of their total length."""
    (minute_clip,), (minute_timeline,), _ = make_recordings(1, seconds=60, frame_shape=(60, 80))
    with tempfile.TemporaryDirectory() as directory:

        def make_long_recording(name, minutes):
            frames = np.memmap(
                Path(directory, name), np.uint8, "w+", shape=(minutes, *minute_clip.shape)
            )
            frames[:] = minute_clip.source
            shifted = [
                (s + 60 * i, e + 60 * i, x)
                for i in range(minutes)
                for s, e, x, _ in minute_timeline
            ]
            return Clip(frames.reshape(-1, *minute_clip.shape[1:]), fps=10), shifted

        clip, timeline = make_long_recording("training", 30)
        count, start = round(2 * arguments.hours), time.process_time()
        model = make_segmenter(random_state=0).fit([clip] * count, [timeline] * count)
        clip, timeline = make_long_recording("new", 6 * count)
        f1 = metrics.bout_f1(timeline, model.predict([clip]))
    print_header("Hours of training", "CPU seconds", "Peak GiB", "Bout F1")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print_row(count / 2, time.process_time() - start, peak, f1)


PARTS = {
    "accuracy": measure_accuracy,
    "clips": measure_clip_models,
    "speed": measure_speed,
    "memory": measure_memory,
}

if __name__ == "__main__":
    options = make_parser(__doc__, PARTS)
    options.add_argument("data", type=Path, metavar="DATA")
    options.add_argument("--sets", nargs="+", choices=DATASETS, default=list(DATASETS))
    options.add_argument("--folds", type=int, default=4, help="maximum number of grouped folds")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--network", help="add a pretrained network")
    options.add_argument("--network-alone", action="store_true", help="drop our own features")
    options.add_argument("--hours", type=float, default=10, help="of training, for the memory")
    arguments = options.parse_args()
    for part in arguments.only:
        PARTS[part](arguments)
