"""Accuracy of make_two_stream, of the same pipeline with orientation bins, and of its variants.

As in sklearn-vnmf evaluate, each half of the folds shares patterns that are learned on the clips
outside its test sets. With --refit, every fold learns its own.
"""

from pathlib import Path

import baselines
import numpy as np
from common import DIRECTORY_HELP, load_dataset, make_folds, make_parser, print_header, print_row
from sklearn.model_selection import cross_val_predict

from sklearn_vnmf import OrientationHistogram, TemporalPooling, make_two_stream
from sklearn_vnmf.model_selection.cross_fitting import CrossFitter

STREAMS = [name for name, _ in make_two_stream()["streams"].transformer_list]


def make_stream_parameters(name, value):
    """Return the pipeline parameters that set ``name`` to ``value`` in every stream."""
    return {f"streams__{stream}__{name}": value for stream in STREAMS}


BIN_PARAMETERS = make_stream_parameters("patterns", OrientationHistogram(8))
VARIANTS = {
    **{f"No `{stream}` stream": {f"streams__{stream}": "drop"} for stream in STREAMS},
    '`response="sparse"`': make_stream_parameters("patterns__response", "sparse"),
    "`time__patterns=None`": {"time__patterns": None},
    "`time__order_weight=0`": {"time__order_weight": 0},
    "`time__lags=()`": {"time__lags": ()},
    "`time__focus=False`": {"time__focus": False},
    "`time__mirror=0`": {"time__mirror": 0},
    "`time__whiten=False`": {"time__whiten": False},
    "`time=TemporalPooling()`": {"time": TemporalPooling(), "svc__gamma": "scale"},
}


class Experiment:
    """Cross-validation on one data set, whose clips are cropped once."""

    def __init__(self, directory, args):
        self.paths, self.y, groups = load_dataset(directory)
        self.folds = make_folds(self.y, groups)
        self.args = args
        self.crops = make_two_stream(n_jobs=args.jobs)["crop"].fit_transform(self.paths)

    def compute_accuracy(self, seed=0, folds=None, **parameters):
        """Return the accuracy with ``parameters``. Custom ``folds`` never share patterns."""
        model = make_two_stream(random_state=seed, n_jobs=self.args.jobs)
        model = model.set_params(**parameters)[1:]
        if self.args.refit and folds is None:
            return np.mean(cross_val_predict(model, self.crops, self.y, cv=self.folds) == self.y)

        def count_correct(fold):
            return np.sum(fold.model[-1].predict(fold.X_test) == self.y[fold.test])

        fitter = CrossFitter(model, self.crops, self.y)
        batches = [self.folds] if folds is None else [[fold] for fold in folds]
        return sum(sum(fitter.fit_folds(batch, count_correct)) for batch in batches) / len(self.y)


def report_default(experiment):
    scores = [experiment.compute_accuracy(seed) for seed in range(experiment.args.seeds)]
    print_row("`make_two_stream()`", np.mean(scores))
    print_row("By seed", ", ".join(f"{score:.3f}" for score in scores))


def report_bins(experiment):
    accuracy = experiment.compute_accuracy(**BIN_PARAMETERS, time__patterns=None)
    print_row("Bins, and no second layer", accuracy)


def report_classic_bins(experiment):
    parameters = {name: value for name, value in BIN_PARAMETERS.items() if "change" not in name}
    accuracy = experiment.compute_accuracy(
        **parameters, streams__change="drop", time__patterns=None
    )
    print_row("Bins, no second layer and no `change` stream", accuracy)


def report_variants(experiment):
    for name, parameters in VARIANTS.items():
        print_row(name, experiment.compute_accuracy(**parameters))


def report_learning_curve(experiment):
    rng, y = np.random.default_rng(0), experiment.y

    def subsample_classes(train, n_per_class):
        class_indices = (train[y[train] == label] for label in np.unique(y))
        return np.concatenate([rng.permutation(indices)[:n_per_class] for indices in class_indices])

    for n_per_class in 1, 2, 4:
        folds = [(subsample_classes(train, n_per_class), test) for train, test in experiment.folds]
        print_row(f"{n_per_class} per class", experiment.compute_accuracy(folds=folds))


def report_hoghof(experiment):
    def read_crop(crop, pixel_format):
        return np.round(255 * np.clip(crop, 0, 1)).astype(np.uint8)

    full_frame = [baselines.extract_hoghof(path) for path in experiment.paths]
    cropped = [baselines.extract_hoghof(crop, read=read_crop) for crop in experiment.crops[:, 0]]
    for name, descriptors in ("HOG/HOF", full_frame), ("HOG/HOF after `FigureCrop`", cropped):
        X = baselines.stack_descriptors("hoghof", descriptors)
        print_row(name, baselines.cross_validate_svc(X, experiment.y, experiment.folds))


SECTIONS = {
    "ours": report_default,
    "bins": report_bins,
    "classic_bins": report_classic_bins,
    "variants": report_variants,
    "curve": report_learning_curve,
    "hoghof": report_hoghof,
}


def run_sections(cli, sections):
    """Parse the command line, and print a table of the selected sections for each data set."""
    cli.add_argument("directories", nargs="+", help=DIRECTORY_HELP)
    cli.add_argument("--jobs", type=int, default=2)
    args = cli.parse_args()
    for directory in args.directories:
        print_header(Path(directory).name, "Accuracy")
        experiment = Experiment(directory, args)
        for section in args.only:
            sections[section](experiment)


if __name__ == "__main__":
    cli = make_parser(__doc__, SECTIONS)
    cli.add_argument("--seeds", type=int, default=3)
    cli.add_argument("--refit", action="store_true")
    run_sections(cli, SECTIONS)
