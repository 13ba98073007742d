"""Agreement of motifs with annotations and with groups, and the time to find them.

DATA is a directory as for recordings.py. No method sees the annotations or the groups.
NMI is the normalized mutual information of all time steps, with background as a category. Its
chance level comes from shifting each recording's motifs cyclically by half of its length. For the
named accuracy, each motif gets its most frequent annotation in the other groups.
"""

from pathlib import Path

import numpy as np
from common import make_parser, measure_in_subprocess, print_header, print_row
from recordings import load_falls, make_gestures, make_weizmann
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize, scale

from sklearn_vnmf import Clip, MotifClustering, make_motif_segmenter
from sklearn_vnmf.datasets import make_recordings
from sklearn_vnmf.segmentation import hsmm
from sklearn_vnmf.segmentation.context_features import ContextFeatures
from sklearn_vnmf.timelines.segments import as_timeline, list_behaviours
from sklearn_vnmf.timelines.states import timeline_to_states

N_MOTIFS, STEP = 25, 0.1
SCORE_SCALE = 2.5  # From a cosine similarity to a log likelihood, as in MotifClustering.
DATASETS = {
    "falls": load_falls,
    "gestures": make_gestures,
    "weizmann": make_weizmann,
    "animals": lambda _: make_recordings(6, view="top", seconds=60),
}


def encode_timelines(timelines, edges):
    timelines = list(map(as_timeline, timelines))
    labels = list_behaviours(timelines)
    pairs = zip(timelines, edges, strict=True)
    return [timeline_to_states(timeline, labels, times) + 1 for timeline, times in pairs]


def cluster_contexts(contexts, standardize, seed):
    """The baseline: spherical k-means of the far views, decoded with uniform transitions."""
    streams = []
    for index, view in enumerate(contexts[0].views):
        if view.is_far and len(view.streams) == 1:
            parts = [c.compute_features(index, np.arange(len(c)))[0] for c in contexts]
            if standardize:
                parts = [scale(part.astype(float), with_std=False) for part in parts]
                parts = [part / part.std() for part in parts]
            streams.append(np.vstack(parts) / np.sqrt(np.vstack(parts).var(0).sum()))
    points = normalize(PCA(40, random_state=seed).fit_transform(np.hstack(streams)))
    centres = normalize(KMeans(N_MOTIFS, random_state=seed).fit(points).cluster_centers_)
    scores = np.split(SCORE_SCALE * points @ centres.T, np.cumsum(list(map(len, contexts)))[:-1])
    model = hsmm.make_uniform_model(np.full(N_MOTIFS, 1 / STEP))
    return [hsmm.decode_states(recording, model) for recording in scores]


def score_motifs(motifs, annotations, groups):
    shifted = np.concatenate([np.roll(states, len(states) // 2) for states in motifs])
    groups = np.repeat(np.unique(groups, return_inverse=True)[1], list(map(len, motifs)))
    motifs, annotations = np.concatenate(motifs), np.concatenate(annotations)
    counts = np.zeros((groups.max() + 1, motifs.max() + 1, annotations.max() + 1))
    np.add.at(counts, (groups, motifs, annotations), 1)
    names = (counts.sum(0) - counts).argmax(2)
    return (
        normalized_mutual_info_score(annotations, motifs),
        normalized_mutual_info_score(annotations, shifted),
        normalized_mutual_info_score(groups, motifs),
        np.mean(names[groups, motifs] == annotations),
        STEP * len(motifs) / (1 + np.count_nonzero(np.diff(motifs))),
    )


def compare_methods(name, cells, y, groups, n_seeds):
    clustering = MotifClustering(N_MOTIFS)
    clips, _ = clustering._validate_clips(cells, reset=True)
    contexts = ContextFeatures(STEP).fit(clips).transform(clips)
    edges = [context.edges for context in contexts]
    methods = {
        "MotifClustering": lambda seed: encode_timelines(
            clustering.set_params(random_state=seed).fit_predict(cells), edges
        ),
        "k-means": lambda seed: cluster_contexts(contexts, False, seed),
        "k-means, standardized per recording": lambda seed: cluster_contexts(contexts, True, seed),
    }
    annotations = encode_timelines(y, edges)
    for method, find_motifs in methods.items():
        scores = np.array(
            [score_motifs(find_motifs(s), annotations, groups) for s in range(n_seeds)]
        )
        print_row(name, method, scores[:, 0].min(), *scores.mean(0))


def make_feature_recordings(hours):
    """Return recordings of ten minutes with six streams of smooth noise."""
    rng = np.random.default_rng(0)
    cells = np.empty((6 * hours, 6), object)
    for index in np.ndindex(cells.shape):
        cells[index] = Clip(np.repeat(rng.random((600, 40), np.float32), 10, 0), fps=1 / STEP)
    return cells


def cluster_hours(hours):
    MotifClustering(N_MOTIFS, random_state=0).fit_predict(make_feature_recordings(hours))


def main():
    cli = make_parser(__doc__, [*DATASETS, "speed"])
    cli.add_argument("data", type=Path)
    cli.add_argument("--cache", help="a directory for the crops and features")
    cli.add_argument("--seeds", type=int, default=3, help="of the clustering (default: 3)")
    options = cli.parse_args()
    columns = "minimum NMI", "NMI", "chance", "NMI with groups", "named accuracy", "mean bout (s)"
    print_header("recordings", "method", *columns)
    for name in filter(DATASETS.__contains__, options.only):
        X, y, groups = DATASETS[name](options.data)
        features = make_motif_segmenter(memory=options.cache, random_state=0)[:-1]
        compare_methods(name, features.fit_transform(X), y, groups, options.seeds)
    if "speed" in options.only:
        print_header("hours of features", "peak MiB", "CPU seconds of fit_predict")
        for hours in 1, 10:
            print_row(hours, *measure_in_subprocess(cluster_hours, hours))


if __name__ == "__main__":
    main()
