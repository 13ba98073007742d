"""Each parameter affects the result in some configuration, and is ignored where irrelevant."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sklearn_vnmf as sv
from sklearn_vnmf.datasets import make_bars
from tests.helpers import fit_transform_clip, make_moving_patch_video, make_texture

VIDEOS = [
    make_moving_patch_video(
        [(2 + (t * t + seed) // 9, 4 + t % 3) for t in range(12)], (28, 36), 12, seed
    )
    for seed in range(2)
]
# A figure that rests, moves and rests, in a video long enough for several detection windows.
PATH = [4] * 25 + [4 + (t * t) // 8 for t in range(26)] + [82] * 25
TRANSLATING_VIDEO = make_moving_patch_video([(x, 20) for x in PATH], (56, 104), 12, 0)
OSCILLATING_VIDEO = make_moving_patch_video([(50 + t % 4, 40) for t in range(12)], side=12)
OSCILLATING_VIDEO = np.where(OSCILLATING_VIDEO < 0.2, make_texture((96, 128)), OSCILLATING_VIDEO)
FIELDS = list(make_bars(12, size=12)[0].reshape(2, 6, 12, 12, 2))
SEQUENCES = list(np.random.default_rng(0).random((6, 9, 8)) ** 2)
MIRRORED_SEQUENCES = [
    sv.Clip(frames).with_frames(frames, channels="responses", grid=(2, 2), mirror_pairs=(1, 0))
    for frames in SEQUENCES
]
EXECUTION_PARAMETERS = {"memory", "n_jobs", "verbose", "random_state"}
# These affect only input validation, and have separate tests.
VALIDATION_PARAMETERS = {"needs_track", "needs_grid", "frame_shape"}
FIXED_PATTERNS = {"init": np.random.default_rng(0).random((2, 3, 3, 4)), "max_iter": 0}
FAST_MU = {"solver": "mu", "n_updates": 2}
CONFIGURATIONS = [
    (sv.FigureCrop(24), [TRANSLATING_VIDEO, OSCILLATING_VIDEO]),
    (sv.OpticalFlowVNMF(), VIDEOS),
    (sv.OpticalFlowVNMF(**FAST_MU), VIDEOS),
    (sv.OpticalFlowVNMF(patterns=np.ones((2, 3, 3)), n_updates=2), VIDEOS),
    (sv.OpticalFlowVNMF(patterns="learned", n_epochs=1, **FAST_MU), VIDEOS),
    (sv.OpticalFlowVNMF(solver=lambda a, b: np.dstack([b - a, a]) + 1), VIDEOS),
    (sv.VNMFPatterns(2, 3), FIELDS),
    (sv.VNMFPatterns(2, 3, response="sparse", signs="signed"), FIELDS),
    (sv.VNMFPatterns(2, 3, response="refined", solver="mu", max_iter=2), FIELDS),
    (sv.VNMFPatterns(**FIXED_PATTERNS), [np.arange(1, 7)[:, None, None, None] * f for f in FIELDS]),
    (sv.VNMFPatterns(2, 3), VIDEOS),
    (sv.VNMFPatterns(2, 3, response="competitive"), FIELDS),
    (sv.TemporalDifferences(), VIDEOS),
    (sv.PatchPatterns(PCA(2), 3), FIELDS),
    (sv.OrientationHistogram(), FIELDS),
    (sv.ComplexCellPooling(), VIDEOS),
    (sv.FrameFunction(np.abs), [np.stack([video, video**2, video**3], -1) for video in VIDEOS]),
    (sv.SparseNMF(3), SEQUENCES),
    (sv.SparseNMF(3, signs="weak", channels_in="activations"), SEQUENCES),
    (sv.SNNLDS(3), SEQUENCES),
    (sv.TemporalPooling(), SEQUENCES),
    (sv.TemporalEmbedding(), SEQUENCES),
    (sv.TemporalEmbedding(), MIRRORED_SEQUENCES),
    (sv.TemporalEmbedding(patterns=sv.SpaceTimePatterns()), SEQUENCES),
    (sv.ArenaCrop(fps=None), VIDEOS),
    (sv.ArenaCrop(window=0.5), [np.repeat(VIDEOS[0][:1], 3, 0)]),
    (sv.ArenaCrop(window=0.5), VIDEOS),
    (sv.Posture(), VIDEOS),
    (sv.StreamPCA(normalize="recording"), SEQUENCES),
]
ALTERNATIVE_VALUES = {
    "align": True,
    "background": "median",
    "empty_arena": 0.1 * make_texture((28, 36)),
    **dict.fromkeys(["n_components", "n_segments", "n_bins", "n_slots", "grid"], 4),
    **dict.fromkeys(["n_updates", "n_epochs", "max_iter", "max_references", "n_patches"], 3),
    **dict.fromkeys(["batch_size", "max_frames", "step", "n_channels"], 2),
    **dict.fromkeys(["sparsity", "inhibition", "opposition", "pattern_sparsity", "tol"], 0.6),
    **dict.fromkeys(["transition_weight", "transition_sparsity", "order_weight"], 0.6),
    **dict.fromkeys(["threshold", "relative_threshold"], 0.6),
    **dict.fromkeys(["binning", "radius"], 3),
    "lags": (2,),
    "interval": 0.04,
    "pattern_size": 5,
    "size": 16,
    "streams": sv.FrameFunction(np.sqrt),
    "preset": "accurate",
    "focus": "motion",
    "fps": 10,
    "neighbours": (0, 1),
    "pooling": "max",
    "normalize": None,
}
# These select an algorithm, and distinguish the configurations above.
ALGORITHM_PARAMETERS = {
    "solver",
    "patterns",
    "response",
    "signs",
    "init",
    "estimator",
    "function",
    "channels_in",
}


def compute_output(stage, clips, **parameters):
    """Return the seeded result of ``fit_transform`` with ``parameters``, as one flat array."""
    stage = clone(stage).set_params(**parameters)
    if "random_state" in stage.get_params():
        stage.set_params(random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        X = stage.fit_transform([2.5 * clip for clip in clips], np.arange(len(clips)) % 2)
    return np.concatenate([np.ravel(np.asarray(cell)) for cell in X.ravel()])


@pytest.mark.slow
@pytest.mark.parametrize("cls", list(dict.fromkeys(type(stage) for stage, _ in CONFIGURATIONS)))
def test_each_parameter_affects_output_in_some_configuration(cls):
    unverified = cls().get_params(deep=False).keys() - EXECUTION_PARAMETERS
    unverified -= VALIDATION_PARAMETERS | ALGORITHM_PARAMETERS
    unverified -= {"remove_camera_motion", "match_patches"}  # Their tests have a moving camera.
    for stage, clips in CONFIGURATIONS:
        if type(stage) is not cls:
            continue
        baseline = compute_output(stage, clips)
        for name in sorted(unverified):
            value = getattr(stage, name)
            new_value = not value if isinstance(value, bool) else ALTERNATIVE_VALUES.get(name, 0.4)
            try:
                output = compute_output(stage, clips, **{name: new_value})
            except ValueError as error:  # The value is invalid for this configuration or input.
                assert name in str(error)
                continue
            if not np.array_equal(output, baseline):
                unverified.remove(name)
    assert not unverified


@pytest.mark.parametrize(
    ("stage", "clips", "parameters"),
    [
        (sv.TemporalEmbedding(order_weight=0), SEQUENCES, {"n_slots": 4, "centering": 0.1}),
        (sv.TemporalEmbedding(), SEQUENCES, {"mirror": 0.5}),
        (sv.TemporalPooling(), SEQUENCES, {"frame_shape": (5,)}),
        (sv.ComplexCellPooling(pooling="max"), VIDEOS, {"relative_threshold": 0.9}),
        (sv.PretrainedFeatures(fps=10), VIDEOS, {"n_frames": 2}),
        (sv.PretrainedFeatures(), VIDEOS, {"revision": "main", "device": "cuda"}),
    ],
)
def test_irrelevant_parameters_are_ignored(stage, clips, parameters):
    expected = compute_output(stage, clips)
    np.testing.assert_array_equal(compute_output(stage, clips, **parameters), expected)


def test_grid_search_accepts_irrelevant_combinations():
    model = make_pipeline(sv.TemporalEmbedding(), SVC())
    grid = {"temporalembedding__order_weight": [0, 1], "temporalembedding__n_slots": [8, 16]}
    search = GridSearchCV(model, grid, cv=3, error_score="raise").fit(SEQUENCES, [0, 1] * 3)
    assert np.isfinite(search.cv_results_["mean_test_score"]).sum() == 4


@pytest.mark.parametrize(
    ("stage", "clips"), [(sv.TemporalPooling(), SEQUENCES), (sv.ComplexCellPooling(2), FIELDS)]
)
def test_frame_shape_splits_rows_into_frames(stage, clips):
    table = np.reshape(clips, (len(clips), -1))
    output = compute_output(stage, table, frame_shape=clips[0].shape[1:])
    np.testing.assert_allclose(output, compute_output(stage, clips), rtol=1e-5)


@pytest.mark.parametrize(
    "change",
    [{"overlap": True}, {"n_landmarks": 5}, {"gamma": 2}, {"alpha": 2}, {"normalize": None}],
)
def test_bout_classifier_parameter_affects_probabilities(change):
    X = [sv.Clip(sequence, fps=1) for sequence in SEQUENCES]
    y = [[(1, 3, "a"), (5, 8, "b")]] * len(X)
    default, changed = (
        sv.BoutClassifier(**params).fit(X, y).predict_proba(X)[0].probabilities
        for params in ({}, change)
    )
    assert not np.array_equal(default, changed)


def test_high_sparsity_suppresses_pyramid_flow():
    default, sparse = (
        fit_transform_clip(sv.OpticalFlowVNMF(sparsity=s), VIDEOS[0]) for s in (0.001, 1000)
    )
    assert np.abs(sparse).mean() < 0.05 * np.abs(default).mean()


def test_default_pooling_keeps_small_refined_responses(actions):
    patterns = sv.VNMFPatterns(response="refined", random_state=0)
    front = make_pipeline(sv.FigureCrop(32), sv.OpticalFlowVNMF(), patterns)
    responses = front.fit_transform(actions[0][:1])
    default, unthresholded, thresholded = (
        sv.ComplexCellPooling(normalize=False, step=6, **options).fit_transform(responses)[0, 0]
        for options in ({}, {"threshold": 0}, {"threshold": 0.05})
    )
    np.testing.assert_array_equal(default, unthresholded)
    assert thresholded.sum() < 0.5 * default.sum()


def test_unseeded_fit_is_not_cached(tmp_path):
    fits = [sv.VNMFPatterns(4, 3, memory=tmp_path).fit(VIDEOS).components_ for _ in range(2)]
    assert not np.array_equal(*fits)


@pytest.mark.parametrize("solver", ["greedy", "mu"])
def test_patterns_warn_when_max_iter_is_reached(solver, rng):
    model = sv.VNMFPatterns(solver=solver, init=rng.random((4, 9, 9, 4)), max_iter=1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit([make_bars(20)[0]])
