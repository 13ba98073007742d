"""Correctly classified clips when make_two_stream is trained on clean and tested on perturbed ones.

Every second group is held out.
"""

from pathlib import Path

import numpy as np
from common import DIRECTORY_HELP, load_dataset, make_parser, print_header, print_row
from perturbations import PERTURBATIONS

from sklearn_vnmf import Clip, make_two_stream


def fit_models(directory, max_test_clips, n_seeds):
    """Return a fitted model per seed, and the (frames, fps, label) of each test clip."""
    paths, y, groups = load_dataset(directory)
    is_test = np.isin(groups, np.unique(groups)[1::2])
    X_train, y_train = [paths[i] for i in np.flatnonzero(~is_test)], y[~is_test]
    models = [make_two_stream(random_state=seed).fit(X_train, y_train) for seed in range(n_seeds)]
    test_indices = np.random.default_rng(0).permutation(np.flatnonzero(is_test))[:max_test_clips]
    clips = [Clip(paths[i]) for i in test_indices]
    frame_rates = [round(len(clip) / clip.description.duration) for clip in clips]
    return models, list(zip(map(np.asarray, clips), frame_rates, y[test_indices], strict=True))


def count_correct(models, test_clips, perturb):
    """Return the mean number of correct predictions of ``models``, which share one crop."""
    n_correct = 0
    for frames, fps, label in test_clips:
        perturbed_frames, perturbed_fps = perturb(frames, fps)
        cropped = models[0]["crop"].transform([Clip(perturbed_frames, fps=perturbed_fps)])
        n_correct += sum(model[1:].predict(cropped)[0] == label for model in models)
    return n_correct / len(models)


if __name__ == "__main__":
    cli = make_parser(__doc__, PERTURBATIONS)
    cli.add_argument("directories", nargs="+", type=Path, help=DIRECTORY_HELP)
    cli.add_argument("--tests", type=int, default=40, help="maximum test clips per data set")
    cli.add_argument("--seeds", type=int, default=3)
    args = cli.parse_args()
    datasets = {path.name: fit_models(path, args.tests, args.seeds) for path in args.directories}
    print_header(
        "Perturbation", *(f"{name}, of {len(clips)}" for name, (_, clips) in datasets.items())
    )
    for name in args.only:
        perturb = PERTURBATIONS[name]
        print_row(
            name, *(count_correct(models, clips, perturb) for models, clips in datasets.values())
        )
