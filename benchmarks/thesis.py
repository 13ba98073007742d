"""Reproduce the experiments of the two papers.

The source is a directory of clips, as <class>/<group>_<rest>.<extension>, or one of weizmann, kth
and ucf_sports, which are downloaded and split as published.
"""

import tempfile
from itertools import product

import numpy as np
from common import load_dataset, make_folds, make_parser, print_header, print_row
from sklearn.base import clone
from sklearn.model_selection import LeaveOneGroupOut
from thesis_patterns import report_flow_patterns, report_planted_bars
from thesis_system import STREAM_SETS, ThesisSystem, Variant

from sklearn_vnmf import SNNLDS, SparseNMF, datasets

HOGHOF = Variant("HOG/HOF", n_patterns=8)
TABLES = {
    "6.1-6.3": {
        f"{n_patterns} of {size} x {size}": Variant(n_patterns=n_patterns, pattern_size=size)
        for size, n_patterns in product((8, 16, 24), repeat=2)
    },
    "6.4": {"λp = 0": Variant(inhibition=0), "λp = 0.2": Variant()},
    "6.5-6.6": {method: Variant(method) for method in ("PCA", "sNMF", "VNMF")},
    "6.7": {name: Variant(response=name) for name in ("correlation", "refined", "sparse")},
    "6.10": {"VNMF": Variant(n_patterns=8), "HOG/HOF": HOGHOF},
    "6.11": {
        "VNMF": Variant(),
        "VNMF, raw sums": Variant(normalize_pooled=False),
        "HOG/HOF": HOGHOF,
    },
}


def load_source(source):
    """Return clips, labels, groups and folds."""
    if source not in ("weizmann", "kth", "ucf_sports"):
        clips, y, groups = load_dataset(source)
        return clips, y, groups, make_folds(y, groups)
    data = getattr(datasets, f"fetch_{source}")()
    y, groups = data.target, data.get("groups", np.arange(len(data.target)))
    if source == "kth":
        is_test = data.split == "test"
        return data.clips, y, groups, [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
    if source == "ucf_sports":  # The thesis merges the two swing classes, which leaves nine.
        y = np.where(np.char.startswith(y, "Swing"), "Swing", y)
    return data.clips, y, groups, list(LeaveOneGroupOut().split(y, y, groups))


def report_table(system, name):
    print_header(f"Table {name}", *STREAM_SETS)
    for title, variant in TABLES[name].items():
        scores = [system.compute_accuracy(streams, variant) for streams in STREAM_SETS.values()]
        print_row(title, *(f"{score:.2f}" for score in scores))


def report_second_layers(system):
    print_header("Table D.1", "50 components", "100 components")
    layers = {"sNMF": SparseNMF(inhibition=0.2, max_iter=100, tol=1e-3), "SNNLDS": SNNLDS()}
    variant = Variant(n_patterns=8, pooling_step=2)
    for name, layer in layers.items():
        models = (clone(layer).set_params(n_components=n, random_state=0) for n in (50, 100))
        scores = [system.compute_accuracy(STREAM_SETS["both"], variant, model) for model in models]
        print_row(name, *(f"{score:.2f}" for score in scores))


if __name__ == "__main__":
    cli = make_parser(__doc__, [*TABLES, "D.1", "4.4", "bars"])
    cli.add_argument("source")
    cli.add_argument("--frames", type=int, default=10, help="frames per clip for the SVM")
    cli.add_argument("--picture", help="output image of the patterns learned from the bars")
    args = cli.parse_args()
    if "bars" in args.only:
        report_planted_bars(args.picture)
    if args.only != ["bars"]:
        with tempfile.TemporaryDirectory() as memory:
            system = ThesisSystem(*load_source(args.source), args.frames, memory)
            for name in TABLES:
                if name in args.only:
                    report_table(system, name)
            if "D.1" in args.only:
                report_second_layers(system)
            if "4.4" in args.only:
                report_flow_patterns(system.cropped)
