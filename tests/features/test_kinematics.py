"""``Kinematics`` on planted tracks, and the segmenter on simulated pairs."""

from dataclasses import replace

import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf.clips.tracks import Tracks
from sklearn_vnmf.datasets import make_recordings

SECONDS = np.arange(30) / 10
FRAMES = np.zeros((30, 200, 200), np.uint8)


def make_clip(paths, headings, length=10.0):
    """Return a recording of the first of the complex ``paths`` (S, T)."""
    paths = np.transpose(paths) + 100 + 100j
    names, sizes = tuple("abc"[: paths.shape[1]]), np.full(paths.shape, length)
    positions = np.dstack([paths.real, paths.imag])
    tracks = Tracks(
        np.arange(30), SECONDS, names, positions, np.transpose(headings), sizes, sizes / 2
    )
    return sv.Clip(FRAMES, fps=10, tracks=tracks, subject="a")


def compute_cells(clip, training_clips=None):
    stage = sv.Kinematics().fit(training_clips or [clip])
    return list(map(np.asarray, stage.transform([clip])[0]))


def test_circular_path_has_planted_rates():
    # A radius of 2 body lengths at 0.5 rad/s, clockwise, with the head turned 30 degrees inwards.
    clip = make_clip([20 * np.exp(0.5j * SECONDS)], [np.degrees(0.5 * SECONDS) + 120])
    rates, body_velocity, shape = compute_cells(clip)
    np.testing.assert_allclose(np.sinh(rates[15]), (1, 0.5), atol=0.03)
    np.testing.assert_allclose(np.sinh(body_velocity[15]), (np.sqrt(0.75), -0.5), atol=0.03)
    np.testing.assert_allclose(shape[15], (np.log(2), 0), atol=1e-6)


def test_swap_of_head_and_tail_is_not_a_turn():
    rates, *_ = compute_cells(make_clip([10 * SECONDS], [180.0 * (SECONDS > 1)]))
    np.testing.assert_allclose(rates[:, 1], 0, atol=1e-6)


def test_features_are_invariant_to_similarity_transforms(rng):
    paths = np.cumsum(rng.normal(size=(3, 30, 2)) @ (1, 1j), 1)
    paths[1, 10:15] = paths[0, 20] = np.nan
    headings = np.cumsum(rng.normal(0, 20, (3, 30)), 1)
    transformed = make_clip(2 * np.exp(1j) * paths + 7, headings + np.degrees(1), 20)
    cells = zip(compute_cells(make_clip(paths, headings)), compute_cells(transformed), strict=True)
    for cell, transformed_cell in cells:
        assert np.isfinite(cell).all()
        np.testing.assert_allclose(cell, transformed_cell, atol=1e-4)


def test_nearest_partner_has_planted_relation():
    # The subject faces right. The nearer partner comes from its right side at 0.5 lengths/s.
    still = np.zeros(30)
    clip = make_clip([still, still + 80, 1j * (35 - 5 * SECONDS)], [still, still, still + 270])
    features = compute_cells(clip)[3][10]
    assert features[0] == pytest.approx(1 / (1 + 3))
    np.testing.assert_allclose(features[3:9], np.array([0, 1, 0, 1, 0, -1]) / 2, atol=1e-6)
    np.testing.assert_allclose(np.sinh(features[9:]), (0, 0.5, 0.5), atol=1e-6)


def test_partners_that_differ_from_training():
    alone, pair = (make_clip([SECONDS, 2 * SECONDS][:n], [SECONDS] * n) for n in (1, 2))
    assert len(compute_cells(pair, [alone])) == 3
    assert not compute_cells(alone, [alone, pair])[3].any()
    for clip in alone, sv.Clip(FRAMES):
        with pytest.raises(ValueError, match=r"n_subjects=2.*list_recordings"):
            compute_cells(clip, [pair])


def test_crop_without_body_gives_no_cell():
    crops = sv.ArenaCrop(8).fit_transform([FRAMES[:, :20, :20]])
    assert sv.Kinematics().fit_transform(crops).shape == (1, 0)


@pytest.mark.slow
def test_segmenter_learns_and_explains_social_behaviour(tmp_path):
    X, y, _ = make_recordings(4, view="top", paired=True, actions=["run", "follow"], seconds=25)
    model = sv.make_segmenter(random_state=0).set_params(crop__size=32, bouts__n_landmarks=100)
    sv.save_model(model.fit(X[:2], y[:2]), tmp_path / "pair.vnmf")
    model = sv.load_model(tmp_path / "pair.vnmf")
    assert model["crop"].align_
    assert model["crop"].n_subjects_ == [2]
    assert model.score(X[2:], y[2:]) > 0.75

    positions = X[2].tracks.positions.copy()
    positions[100:150] = np.nan
    with pytest.warns(UserWarning, match="track is missing"):
        (timeline,) = model.predict(
            [sv.Clip(X[2], tracks=replace(X[2].tracks, positions=positions))]
        )
    assert [segment[:2] for segment in timeline if segment.label == sv.UNSCORED] == [(10, 15)]

    index, bout = next((i, s) for i in (2, 3) for s in y[i] if s.label == "follow")
    explanation = sv.explain(model, X[index], bout=bout[:2])
    assert "kinematics" in explanation.streams
    upright = model["crop"]._crop_upright(X[index], None)[explanation.frame_numbers]
    assert np.abs(explanation.frames - upright)[:, 8:-8, 8:-8].mean() < 0.03
