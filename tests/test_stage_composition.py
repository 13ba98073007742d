import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline, make_union

import sklearn_vnmf as sv
from sklearn_vnmf.flow import pyramid
from tests.helpers import (
    make_moving_patch_video,
)

MOVING_PATCH = make_moving_patch_video([(8 + 3 * t, 36) for t in range(30)])


def test_streams_can_have_different_grids(model, actions):
    clips, y, _ = actions
    other = sv.make_two_stream(random_state=0).set_params(streams__form__pool__grid=3)
    layouts = other.fit(clips[:9], y[:9])["time"].stream_layouts_
    assert layouts[:2] == model["time"].stream_layouts_[:2]
    assert layouts[2][1:] == ((3, 3), model["time"].stream_layouts_[2][2])
    assert other.score(clips[9:], y[9:]) == 1


def test_default_pipeline_computes_each_flow_once(actions, monkeypatch):
    pairs, solve = [], pyramid.solve_pyramid
    side = sv.make_two_stream()["crop"].size

    def record_calls(frames, *arguments):
        pairs.extend(pair.tobytes() for pair in frames if pair.shape[1:] == (side, side))
        return solve(frames, *arguments)

    monkeypatch.setattr(pyramid, "solve_pyramid", record_calls)
    clips, y, _ = actions
    model = sv.make_two_stream(random_state=0).fit(clips[:3], y[:3])
    model.predict(clips[3:5])
    assert len(pairs) > 40
    assert len(pairs) <= len(set(pairs)) + 5  # A clip's last frame repeats the pair before it.


@pytest.mark.slow
def test_posture_measures_frames_of_preceding_step():
    def measure_areas(*steps, background="adaptive"):
        crop, posture = sv.ArenaCrop(window=None), sv.Posture(background=background)
        return np.asarray(make_pipeline(crop, *steps, posture).fit_transform([MOVING_PATCH])[0, 0])[
            :, 0
        ]

    erase = sv.FrameFunction(np.zeros_like)
    assert measure_areas().mean() > 0.1
    assert measure_areas(sv.FrameFunction(np.sqrt)).mean() > 0.1
    assert not measure_areas(erase).any()
    assert_array_equal(measure_areas(erase, background="median"), measure_areas())


@pytest.mark.slow
@pytest.mark.parametrize("crop", [sv.FigureCrop(32), sv.ArenaCrop(32)])
def test_pretrained_features_are_independent_of_dtype(crop):
    video = ((60 + 180 * MOVING_PATCH[..., None]) * (1.0, 0.5, 0.1)).astype(np.uint8)
    variants = [video, video / 255, 1.0 * video, video.astype(np.uint16), video * np.uint16(257)]
    expected, *others = make_pipeline(crop, sv.PretrainedFeatures()).fit_transform(variants)[:, 0]
    for other in others:
        assert_allclose(other, expected, atol=2e-3)


def test_transformer_weights_scale_pretrained_stream(actions):
    clips, y, _ = actions
    odds = []
    for weight in 1, 3:
        streams = sv.ComplexCellPooling(2), sv.PretrainedFeatures()
        union = make_union(*streams).set_params(transformer_weights={"pretrainedfeatures": weight})
        fraction = (
            make_pipeline(union, sv.TemporalEmbedding()).fit(clips[:6], y[:6])[-1].network_[2]
        )
        odds.append(fraction / (1 - fraction))
    assert odds[1] == pytest.approx(9 * odds[0], rel=1e-3)
