"""Accuracy of the default streams, of a pretrained network in the same pipeline, and of both.

Every fold refits all steps that learn.
"""

from pathlib import Path

import numpy as np
from common import DIRECTORY_HELP, load_dataset, make_folds, make_parser, print_header, print_row
from sklearn.base import clone

from sklearn_vnmf import PretrainedFeatures, make_two_stream


def compute_accuracies(paths, y, groups, args):
    model = make_two_stream(random_state=args.seed, n_jobs=args.jobs)
    cropped = model["crop"].fit_transform(paths)  # The crop and the network are stateless.
    network = PretrainedFeatures(args.network, view=args.view, device=args.device)
    X_network = network.fit_transform(cropped)
    n_correct = np.zeros(3)
    for train, test in make_folds(y, groups):
        X_streams = clone(model["streams"]).fit(cropped[train]).transform(cropped)
        for index, X in enumerate([X_streams, X_network, np.hstack([X_streams, X_network])]):
            classifier = clone(model[2:]).fit(X[train], y[train])
            n_correct[index] += np.sum(classifier.predict(X[test]) == y[test])
    return n_correct / len(y)


if __name__ == "__main__":
    cli = make_parser(__doc__)
    cli.add_argument("directories", nargs="+", type=Path, help=DIRECTORY_HELP)
    cli.add_argument("--network", default="microsoft/xclip-base-patch32")
    cli.add_argument("--view", choices=["crop", "frame", "both"], default="both")
    cli.add_argument("--device", default="cpu")
    cli.add_argument("--seed", type=int, default=0)
    cli.add_argument("--jobs", type=int, default=-1)
    args = cli.parse_args()
    print_header("Data set", "Default streams", "Network", "Both")
    for directory in args.directories:
        print_row(directory.name, *compute_accuracies(*load_dataset(directory), args))
