import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import sklearn_vnmf as sv
from tests.helpers import make_moving_patch_video, make_texture


def make_limb_clip(seed, has_lift):
    """Two limbs swing throughout; with ``has_lift``, the upper right one rises in frames 16-28."""
    video, t = np.repeat(0.1 * make_texture((64, 64), seed)[None], 36, 0), np.arange(36)
    swing = np.round(3 * np.sin(t / 2 + seed)).astype(int)
    lift = np.round(8 * np.sin(np.pi * np.clip((t - 16) / 12, 0, 1))).astype(int) * has_lift
    for frame, x, y in zip(video, swing, lift, strict=True):
        frame[10:56, 28:36] = frame[44:60, 10 + x : 15 + x] = frame[8:24, 8 + x : 13 + x] = 0.8
        frame[16 - y : 21 - y, 42:58] = 0.8
    return sv.Clip(video)


@pytest.mark.slow
def test_explain_localizes_planted_movement_in_space_and_time():
    model = sv.make_two_stream(random_state=0).set_params(crop="passthrough", time__mirror=0)
    model.fit([make_limb_clip(seed, seed % 2) for seed in range(10)], ["rest", "lift"] * 5)
    for seed in 11, 12:
        explanation = sv.explain(model, make_limb_clip(seed, has_lift=True))
        assert explanation.label == "lift"
        assert explanation.heat[:, :28, 38:].sum() > 0.7 * explanation.heat.sum()
        assert explanation.heat[15:29].sum() > 0.7 * explanation.heat.sum()
        assert 15 <= explanation.frame_numbers[explanation.when.argmax()] <= 28
    with pytest.raises(ValueError, match="label must be one of"):
        sv.explain(model, make_limb_clip(0, has_lift=False), "dance")


@pytest.mark.slow
def test_explain_gives_positive_relevance_throughout_periodic_movement(model, actions):
    for clip in actions[0][-3:]:
        explanation = sv.explain(model, clip)
        assert explanation.margin > 0
        assert np.mean(explanation.when > 0) > 0.6
        assert explanation.heat.sum() > 3 * explanation.heat_against.sum()


def test_explain_heatmaps_follow_sign_of_period_relevance(model, actions):
    explanation = sv.explain(model, actions[0][9], label="walk")
    assert explanation.when.any()
    assert not explanation.heat[explanation.when <= 0].any()
    assert not explanation.heat_against[explanation.when >= 0].any()
    assert max(explanation.heat.max(), explanation.heat_against.max()) == 1


def test_explain_occludes_pixels_in_model_without_sequences():
    def measure_top_motion(X):
        return np.array([[np.abs(np.diff(cell[:, :12], axis=0)).mean()] for cell in X[:, 0]])

    clips = [
        make_moving_patch_video([(2 * t, row) for t in range(12)], (48, 48), 10)
        for row in (1, 30) * 2
    ]
    model = make_pipeline(sv.Stage(), FunctionTransformer(measure_top_motion), SVC())
    explanation = sv.explain(model.fit(clips, ["high", "low"] * 2), clips[0])
    assert explanation.label == "high"
    assert explanation.heat[:, :24].sum() > 0.9 * explanation.heat.sum()
