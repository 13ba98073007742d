"""Novelty detection of a calibrated model: which clips it labels, and the AUC for unseen classes.

A third of each data set's groups is held out. Give at least two data sets: each provides
out-of-distribution clips for the others. Long clips loop one or four test clips for a minute.
"""

from pathlib import Path

import numpy as np
from common import DIRECTORY_HELP, load_dataset, make_parser, print_header, print_row
from sklearn.metrics import roc_auc_score

from sklearn_vnmf import Clip, calibrate, label_clips, make_two_stream, read_video

N_STATIC_CLIPS = 12
N_CLIPS_PER_OTHER_DATASET = 4
N_LONG_CLIPS = 6
LONG_CLIP_SECONDS = 60
HIGH_CONFIDENCE = 0.8


def make_static_clips(paths, rng):
    """Return three lists of clips: black, a frozen frame, and the background with sensor noise."""
    videos = [read_video(path) for path in rng.choice(paths, N_STATIC_CLIPS)]
    frozen = [np.repeat(video[[len(video) // 2]], 30, 0) for video in videos]
    scenes = [np.median(video, 0) + rng.normal(0, 2, (30, *video.shape[1:])) for video in videos]
    return [0 * videos[0]], frozen, [np.clip(scene, 0, 255).astype(np.uint8) for scene in scenes]


def make_long_clip(paths, y, n_actions, rng):
    """Concatenate clips of ``n_actions`` classes, each looped for an equal fraction of the time."""
    labels = rng.choice(np.unique(y), n_actions, replace=False)
    clips = [Clip(rng.choice(paths[y == label])) for label in labels]
    fps = len(clips[0]) / clips[0].description.duration
    indices = np.arange(round(fps * LONG_CLIP_SECONDS / n_actions))
    height, width = np.min([clip.shape[1:3] for clip in clips], 0)
    parts = [np.asarray(clip)[indices % len(clip), :height, :width] for clip in clips]
    return Clip(np.concatenate(parts), fps=fps)


def predict_confidences(model, clips):
    """Return each clip's confidence, or 0 if it is rejected."""
    return np.nan_to_num([prediction.confidence for prediction in label_clips(model, list(clips))])


def evaluate_rejection(paths, y, groups, ood_paths, rng, n_jobs):
    """Return one data set's table cells; ``ood_paths`` are out-of-distribution clips."""
    unique_groups = rng.permutation(np.unique(groups))
    is_test = np.isin(groups, unique_groups[: len(unique_groups) // 3])

    def fit_calibrated(mask):
        train_groups = groups[mask] if len(unique_groups) < len(y) else None
        model = make_two_stream(random_state=0, n_jobs=n_jobs)
        return calibrate(model, list(paths[mask]), y[mask], train_groups)

    model = fit_calibrated(~is_test)
    test_sets = [paths[is_test], *make_static_clips(paths[is_test], rng)]
    fractions = [np.mean(predict_confidences(model, clips) > 0) for clips in test_sets]
    ood_confidences = predict_confidences(model, ood_paths)
    fractions += [np.mean(ood_confidences > 0), np.mean(ood_confidences > HIGH_CONFIDENCE)]

    classes = rng.permutation(np.unique(y))
    is_known_class = ~np.isin(y, classes[: len(classes) // 3])
    confidences = predict_confidences(fit_calibrated(~is_test & is_known_class), paths[is_test])
    results = [*fractions, roc_auc_score(is_known_class[is_test], confidences)]
    for n_actions in 1, 4:
        clips = (
            make_long_clip(paths[is_test], y[is_test], n_actions, rng) for _ in range(N_LONG_CLIPS)
        )
        results.append(np.mean([predict_confidences(model, [clip]) > 0 for clip in clips]))
    return results


if __name__ == "__main__":
    cli = make_parser(__doc__)
    cli.add_argument("directories", nargs="+", type=Path, help=DIRECTORY_HELP)
    cli.add_argument("--jobs", type=int, default=-1)
    args = cli.parse_args()
    datasets = {directory: load_dataset(directory) for directory in args.directories}
    columns = "New groups", "Black", "Frozen", "Static scene", "Other sets"
    columns += f"Confidence over {HIGH_CONFIDENCE}", "AUC", "Long, one action", "Long, four actions"
    print_header("Fraction labelled", *columns)
    for directory, (paths, y, groups) in datasets.items():
        rng = np.random.default_rng(0)
        other_paths = [dataset[0] for key, dataset in datasets.items() if key != directory]
        ood_paths = np.concatenate([rng.choice(p, N_CLIPS_PER_OTHER_DATASET) for p in other_paths])
        results = evaluate_rejection(np.array(paths), y, groups, ood_paths, rng, args.jobs)
        print_row(directory.name, *results)
