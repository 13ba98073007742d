"""The system of the thesis's chapter 6: two streams on 128 x 128, and a tuned SVM on frames."""

from functools import cache, partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sklearn_vnmf as sv

STREAM_SETS = {"flow": ("flow",), "gradients": ("gradients",), "both": ("flow", "gradients")}
SVM_GRID = list(product((0.5, 2), (3, 100)))  # gamma times the mean squared distance, and C.


class Variant(NamedTuple):
    """The settings of a stream. The defaults are the thesis's base system."""

    method: str = "VNMF"
    n_patterns: int = 16
    pattern_size: int = 16
    inhibition: float = 0.2
    response: str = "correlation"
    pooling_step: int | None = None  # None samples ``ThesisSystem.n_frames`` frames per clip.
    normalize_pooled: bool = True


def make_pattern_stage(stream, variant):
    n_patterns, size = variant.n_patterns, variant.pattern_size
    parameters = {"normalize": "clip" if stream == "flow" else "frame", "random_state": 0}
    match variant.method:
        case "VNMF":
            parameters |= {"inhibition": variant.inhibition, "response": variant.response}
            return sv.VNMFPatterns(n_patterns, size, **parameters)
        case "PCA":
            return sv.PatchPatterns(PCA(n_patterns), size, **parameters)
        case "sNMF":
            return sv.PatchPatterns(sv.SparseNMF(n_patterns), size, **parameters)
        case "HOG/HOF":
            return sv.OrientationHistogram(n_patterns)


class ThesisSystem:
    """Cross-validates variants on one data set.

    The folds are split into two halves. Each half's patterns are learned on the clips that are in
    none of its test sets.
    """

    def __init__(self, clips, y, groups, folds, n_frames, memory):
        self.y, self.groups, self.n_frames = y, groups, n_frames
        self.halves = [half for half in (folds[::2], folds[1::2]) if half]
        self.cropped = sv.FigureCrop(memory=memory).fit_transform(clips)
        self.flow = sv.OpticalFlowVNMF(memory=memory).fit_transform(self.cropped)
        self.compute_features = cache(self._compute_features)
        self.compute_accuracy = cache(self._compute_accuracy)

    def _compute_features(self, stream, half, variant):
        step = variant.pooling_step
        pooling = sv.ComplexCellPooling(
            normalize=variant.normalize_pooled,
            step=step or 1,
            max_frames=None if step else self.n_frames,
        )
        if variant.response == "refined":  # Most of these activations are below the threshold.
            pooling.set_params(threshold=0)
        X = self.flow if stream == "flow" else self.cropped
        if variant.method == "HOG/HOF":
            pooling.set_params(threshold=0, relative_threshold=0)
        elif stream == "gradients":
            X = sv.GradientAmplitude().transform(X)
        pipeline = make_pipeline(make_pattern_stage(stream, variant), pooling)
        return pipeline.fit(X[self._get_shared_train_indices(half)]).transform(X)

    def _get_shared_train_indices(self, half):
        return reduce(np.intersect1d, [train for train, _ in self.halves[half]])

    def _sample_frames(self, sequence):
        n_frames = min(len(sequence), self.n_frames)
        return sequence[np.linspace(0, len(sequence) - 1, n_frames).astype(int)]

    def _compute_accuracy(self, streams, variant, second_layer=None):
        is_correct = []
        for half, folds in enumerate(self.halves):
            X = np.hstack([self.compute_features(stream, half, variant) for stream in streams])
            if second_layer is not None:
                X = second_layer.fit(X[self._get_shared_train_indices(half)]).transform(X)
            sequences = [self._sample_frames(np.hstack(list(cells))) for cells in X]
            clip_indices = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
            distances = euclidean_distances(np.concatenate(sequences), squared=True)
            evaluate = partial(self._evaluate_svm, distances, clip_indices)
            for train, test in folds:
                best_parameters = max(SVM_GRID, key=partial(self._score_inner_cv, evaluate, train))
                is_correct += evaluate(train, test, *best_parameters)
        return np.mean(is_correct)

    def _score_inner_cv(self, evaluate, indices, parameters):
        """Return the number of correct predictions in a grouped cross-validation of ``indices``."""
        groups = self.groups[indices]
        folds = GroupKFold(min(5, len(set(groups)))).split(indices, groups=groups)
        return sum(sum(evaluate(indices[a], indices[b], *parameters)) for a, b in folds)

    def _evaluate_svm(self, distances, clip_indices, train, test, gamma, C):
        """Return whether each ``test`` clip is classified correctly.

        This is FrameClassifier(SVC()) on precomputed distances between frames.
        """
        is_train, is_test = np.isin(clip_indices, train), np.isin(clip_indices, test)
        train_distances = distances[is_train][:, is_train]
        scale = -gamma / train_distances.mean()
        svm = SVC(C=C, kernel="precomputed")
        svm.fit(np.exp(scale * train_distances), self.y[clip_indices[is_train]])
        scores = svm.decision_function(np.exp(scale * distances[is_test][:, is_train]))
        scores = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        clip_scores = [scores[clip_indices[is_test] == index].mean(0) for index in test]
        return list(svm.classes_[np.argmax(clip_scores, 1)] == self.y[test])
