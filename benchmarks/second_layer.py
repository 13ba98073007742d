"""Accuracy with and without the second layer, over learned patterns and over orientation bins.

Everything is refitted in each fold. The variants of a fold share its first layer.
"""

from collections import Counter

import numpy as np
from accuracy import BIN_PARAMETERS, run_sections
from common import make_parser, print_row
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sklearn_vnmf import SpaceTimePatterns, make_two_stream
from sklearn_vnmf._utils.linalg import normalize_l2
from sklearn_vnmf.features.cooccurrences import raise_singular_values
from sklearn_vnmf.features.vlad import whiten_vectors
from sklearn_vnmf.model_selection.shared_distances import precompute_distances


class CovarianceEncoding(SpaceTimePatterns):
    """A control without patterns: the root of the second moments of the same whitened vectors."""

    def _encode_streams(self, streams):
        vectors, weights, _ = self._sample_neighbourhoods(streams)
        whitened = whiten_vectors(vectors, self.mean_, self.whitening_)
        moments = whitened.T @ (weights[:, None] * whitened)
        return normalize_l2(raise_singular_values(moments.astype(float), 0.5)).ravel()


def count_correct(model, features, y, train, test, with_covariance):
    """Return the number of correct predictions on ``test`` for each variant of ``time``."""
    table = precompute_distances(model["time"], features, train)
    embeddings = {
        "no second layer": table.make_embedding().set_params(pattern_weight=0),
        "second layer": table.make_embedding(),
    }
    if with_covariance:
        control = CovarianceEncoding(n_components=1)
        embeddings["covariance encoding"] = clone(model["time"]).set_params(patterns=control)
    counts = {}
    for name, embedding in embeddings.items():
        classifier = make_pipeline(embedding, clone(model["svc"])).fit(features[train], y[train])
        counts[name] = np.sum(classifier.predict(features[test]) == y[test])
    return counts


def report_patterns(experiment):
    model = make_two_stream(random_state=experiment.args.seed, n_jobs=experiment.args.jobs)
    counts = Counter()
    for train, test in experiment.folds:
        features = model["streams"].fit(experiment.crops[train]).transform(experiment.crops)
        counts.update(count_correct(model, features, experiment.y, train, test, True))
    for name, count in counts.items():
        print_row(f"Patterns, {name}", count / len(experiment.y))


def report_bins(experiment):
    model, counts = make_two_stream(n_jobs=experiment.args.jobs), Counter()
    model.set_params(**BIN_PARAMETERS)
    features = model["streams"].fit_transform(experiment.crops)  # Bins learn nothing.
    for train, test in experiment.folds:
        counts.update(count_correct(model, features, experiment.y, train, test, False))
    for name, count in counts.items():
        print_row(f"Bins, {name}", count / len(experiment.y))


SECTIONS = {"patterns": report_patterns, "bins": report_bins}

if __name__ == "__main__":
    cli = make_parser(__doc__, SECTIONS)
    cli.add_argument("--seed", type=int, default=0)
    run_sections(cli, SECTIONS)
