import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import sklearn_vnmf as sv
from sklearn_vnmf.datasets import load_video_folder, make_actions
from tests.helpers import make_moving_patch_video, write_video

FINAL_STEPS = {
    "segments": [("time", sv.TemporalPooling()), ("svc", SVC(C=30))],
    "frames": [("svc", sv.FrameClassifier(SVC(C=30)))],
}


def make_custom_pipeline(final_steps):
    def make_stream(front):
        patterns = sv.VNMFPatterns(8, 7, random_state=0)
        return Pipeline(
            [("front", front), ("patterns", patterns), ("pool", sv.ComplexCellPooling())]
        )

    streams = [
        ("motion", make_stream(sv.OpticalFlowVNMF())),
        ("form", make_stream(sv.GradientAmplitude())),
    ]
    return clone(
        Pipeline(
            [
                ("crop", sv.FigureCrop(32)),
                ("streams", FeatureUnion(streams)),
                *FINAL_STEPS[final_steps],
            ]
        )
    )


def make_swipe_video(seed):
    speed, row = np.random.default_rng(seed).integers((2, 10), (5, 30))
    return make_moving_patch_video([(5 + speed * t, row) for t in range(12)], (60, 80), 16, seed)


@pytest.mark.slow
@pytest.mark.parametrize("final_steps", FINAL_STEPS)
def test_grid_search_with_groups_on_custom_pipeline(final_steps, clip_directory):
    paths, y, groups = load_video_folder(clip_directory, "^[^_]+")
    grid = {"streams__motion__patterns__n_components": [4, 8]}
    search = GridSearchCV(
        make_custom_pipeline(final_steps),
        grid,
        cv=LeaveOneGroupOut(),
        n_jobs=2,
        error_score="raise",
    )
    search.fit(paths, y, groups=groups)
    assert search.best_score_ > 0.8
    unpickled = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(
        unpickled.decision_function(paths), search.decision_function(paths)
    )
    assert sv.explain(search, paths[0]).label == y[0]


@pytest.mark.slow
def test_shuffled_labels_score_at_chance(actions, rng, tmp_path):
    clips, y, groups = actions
    model = sv.make_two_stream(memory=tmp_path, random_state=0)
    options = {"groups": groups, "cv": LeaveOneGroupOut()}
    assert cross_val_score(model, clips, y, **options).mean() > 0.9
    shuffled = (rng.permuted(y.reshape(4, 3), axis=1).ravel() for _ in range(6))
    assert (
        0.15
        < np.mean([cross_val_score(model, clips, labels, **options) for labels in shuffled])
        < 0.5
    )


def test_input_formats_give_equal_results(model, actions, clip_directory):
    clip, path = actions[0][9], clip_directory / "box" / "p3_box.mkv"
    variants = [
        clip,
        path,
        str(path),
        sv.Clip(path),
        clip / 255,
        257 * clip.astype(np.uint16),
        np.stack([clip] * 3, -1),
    ]
    rows = model[:-1].transform(variants)
    np.testing.assert_allclose(rows @ rows[0], 1, atol=0.01)
    for container in (
        pd.Series([str(path)]),
        np.array([str(path)]),
        pd.DataFrame({"clip": [path]}),
        clip[None],
    ):
        assert model.predict(container).tolist() == ["box"]


@pytest.mark.slow
def test_results_are_independent_of_n_jobs(actions):
    clips, y, _ = actions
    with threadpool_limits(2):  # Multithreaded BLAS, the default for users, rounds differently.
        models = (sv.make_two_stream(random_state=0, n_jobs=n_jobs) for n_jobs in (1, 2))
        rows = [model.fit(clips[:9], y[:9])[:-1].transform(clips) for model in models]
    np.testing.assert_array_equal(*rows)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"streams__form": "drop"},
        {"time": sv.TemporalPooling(), "svc__gamma": "scale"},
        {"time": "passthrough", "svc": sv.FrameClassifier(SVC(C=30))},
        {"streams__form__pool__grid": 3},
        {"streams__motion__front__solver": lambda first, second: np.dstack([second - first] * 2)},
    ],
)
def test_steps_can_be_replaced(options, actions):
    clips, y, _ = actions
    model = sv.make_two_stream(random_state=0).set_params(**options).fit(clips[:9], y[:9])
    assert model.score(clips[9:], y[9:]) == 1


@pytest.mark.slow
def test_snnlds_works_after_union_and_inside_stream(actions):
    clips, y, _ = actions
    nested = sv.make_two_stream(random_state=0).set_params(
        time=sv.TemporalPooling(), svc__gamma="scale"
    )
    nested["streams"].transformer_list[0][1].steps.append(
        ("dynamics", sv.SNNLDS(10, random_state=0))
    )
    for model in sv.make_two_stream(dynamics=True, random_state=0), nested:
        assert model.fit(clips[:9], y[:9]).score(clips[9:], y[9:]) == 1
        assert [s.label for s in sv.label_timeline(model, clips[10])] == ["walk"]


@pytest.mark.slow
def test_predictions_are_independent_of_frame_rate_and_resolution(model, tmp_path, rng):
    def render_clips(fps, shape=(60, 80)):
        return make_actions(4, actions=model.classes_, n_frames=fps, fps=fps, frame_shape=shape)[0][
            9:
        ]

    indices = np.sort(rng.choice(60, 35, replace=False))
    videos = [(clip, {"fps": fps}) for fps in (15, 30, 60) for clip in render_clips(fps)]
    videos += [(clip[indices], {"times": indices / 60}) for clip in render_clips(60)]
    videos += [(clip, {}) for clip in render_clips(25, (240, 320))]
    paths = [
        write_video(tmp_path / f"{i}.mkv", clip, **options)
        for i, (clip, options) in enumerate(videos)
    ]
    assert model.predict(paths).tolist() == 5 * model.classes_.tolist()


@pytest.mark.slow
def test_left_and_right_are_distinct_unless_mirrored():
    clips, y = (
        [make_swipe_video(i)[:, :, :: 1 - 2 * (i % 2)] for i in range(14)],
        ["right", "left"] * 7,
    )
    assert sv.make_two_stream(random_state=0).fit(clips[:6], y[:6]).score(clips[6:], y[6:]) == 1
    vertical = [clip.transpose(0, 2, 1) for clip in clips[::2]]
    model = sv.Mirrored(sv.make_two_stream(random_state=0))
    model.fit(clips[:6:2] + vertical[:3], ["across"] * 3 + ["down"] * 3)
    assert set(model.predict(clips[7::2])) == {"across"}
    scores = model.decision_function([clips[8], clips[8][:, :, ::-1]])
    assert scores[0] == pytest.approx(scores[1], abs=0.15)


def test_clip_is_distinguished_from_its_time_reversal():
    def make_descending_video(seed):
        video = make_swipe_video(seed).transpose(0, 2, 1)
        return np.pad(video, ((seed % 4, 3), (0, 0), (0, 0)), "edge")

    clips, y = (
        [make_descending_video(i)[:: 1 - 2 * (i % 2)] for i in range(14)],
        ["sit", "stand"] * 7,
    )
    assert sv.make_two_stream(random_state=0).fit(clips[:6], y[:6]).score(clips[6:], y[6:]) == 1


@pytest.mark.slow
def test_classes_with_twenty_to_one_imbalance_are_learned():
    clips, y, _ = make_actions(46, actions=["walk", "jump"], n_frames=20, frame_shape=(48, 64))
    train = [*range(0, 80, 2), 1, 3]
    model = sv.make_two_stream(random_state=0).fit([clips[i] for i in train], y[train])
    assert model.score(clips[80:], y[80:]) > 0.9
