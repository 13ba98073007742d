import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline, make_union

import sklearn_vnmf as sv
from sklearn_vnmf._utils.fingerprint import compute_fingerprint
from tests.helpers import (
    fit_transform_clip,
    make_moving_patch_video,
)

MOVING_PATCH = make_moving_patch_video([(8 + 3 * t, 36) for t in range(30)])


class FrameDifference(sv.Stage):
    needs, neighbours = "grey", (-1, 2)

    def __init__(self, gain=1.0, memory=None):
        self.gain = gain
        self.memory = memory

    def transform_frames(self, frames):
        return self.gain * np.abs(frames[:, 1] - frames[:, 0])


class MeanCentering(sv.Stage):
    needs = "rgb"

    def fit_clips(self, clips, y):
        self.mean_ = np.mean([clip[0].mean((0, 1)) for clip in clips], 0)

    def transform_frames(self, frames):
        return frames - self.mean_


SOURCE = """
import sklearn_vnmf as sv
OFFSET = {offset}
def scale_frames(frames):
    return frames * {factor} + OFFSET
class CustomStage(sv.Stage):
    def __init__(self, memory=None):
        self.memory = memory
    def transform_frames(self, frames):
        return scale_frames(frames) ** {power}
"""


class PrivateMeanCentering(sv.Stage):
    needs = "grey"

    def fit_clips(self, clips, y):
        self._name, self._mean = "mean", clips[0].mean()

    def transform_frames(self, frames):
        return frames - self._mean


class PeakScaling(sv.Stage):
    def transform_clip(self, clip):
        return np.asarray(clip) / clip.max()


@pytest.mark.parametrize("seed", range(6))
def test_stage_neighbours_match_padded_array(seed):
    rng = np.random.default_rng(seed)
    video = rng.integers(0, 256, (rng.integers(1, 40), 90, 120), np.uint8)
    padded = np.pad(video / 255, ((1, 2), (0, 0), (0, 0)), "edge")
    cell = FrameDifference(2).transform([video])[0, 0]
    indices = rng.integers(len(video), size=7)
    assert_allclose(cell[indices], 2 * np.abs(padded[3:] - padded[:-3])[indices], atol=1e-6)


def test_stage_is_lazy_and_cached(tmp_path, monkeypatch):
    read_indices, chunks = [], sv.Clip.chunks

    def record_calls(clip, indices):
        read_indices.extend(indices)
        return chunks(clip, indices)

    monkeypatch.setattr(sv.Clip, "chunks", record_calls)
    cell = FrameDifference().transform([MOVING_PATCH])[0, 0]
    read_indices.clear()
    assert cell[10].shape == (96, 128)
    assert read_indices == [9, 12]
    expected = fit_transform_clip(FrameDifference(memory=tmp_path), MOVING_PATCH)
    cell = FrameDifference(memory=tmp_path).transform([MOVING_PATCH])[0, 0]
    read_indices.clear()
    assert_array_equal(cell, expected)
    assert not read_indices
    assert_allclose(
        fit_transform_clip(FrameDifference(3, memory=tmp_path), MOVING_PATCH),
        3 * expected,
        atol=1e-6,
    )


def test_editing_stage_code_invalidates_cache(tmp_path):
    fingerprints = []
    for factor, offset, power in (1, 0, 1), (2, 0, 1), (2, 1, 1), (2, 1, 2), (1, 0, 1):
        module = {"__name__": "notebook"}
        exec(SOURCE.format(factor=factor, offset=offset, power=power), module)
        actual = fit_transform_clip(module["CustomStage"](tmp_path), MOVING_PATCH[:2])
        assert_allclose(actual, (MOVING_PATCH[:2] * factor + offset) ** power, atol=1e-5)
        fingerprints.append(compute_fingerprint(module["CustomStage"]))
    assert fingerprints[0] == fingerprints[-1]


def test_rgb_stage_receives_colour_after_crop(tmp_path):
    colours = np.array([1.0, 0.5, 0.1])
    video = (255 * MOVING_PATCH[..., None] * colours).astype(np.uint8)
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, video, photometric="rgb")
    assert_array_equal(sv.read_video(path, color=True), video)
    for clip in video, path, sv.Clip(path, region=(4, 10, 120, 80)):
        model = make_pipeline(
            sv.FigureCrop(32, normalize=False), make_union(MeanCentering(), sv.Stage())
        )
        colour, grey = model.fit_transform([clip])[0]
        assert (colour.shape, grey.shape) == ((30, 32, 32, 3), (30, 32, 32))
        frames = colour + model[1].transformer_list[0][1].mean_
        assert_allclose(frames.mean((0, 1, 2)) / frames[..., 0].mean(), colours, atol=0.03)
        assert_allclose(frames @ (0.299, 0.587, 0.114), grey, atol=0.01)
    with pytest.raises(ValueError, match=r"clip 0 in colour.*FrameFunction\(color=True\)"):
        make_pipeline(sv.FrameFunction(np.sqrt), MeanCentering()).fit([video])


def test_wrong_output_length_error_names_clip():
    with pytest.raises(ValueError, match=r"clip 0.*a row for each frame"):
        np.asarray(sv.FrameFunction(lambda frames: frames[:1]).transform([MOVING_PATCH])[0, 0])


def test_private_fitted_state_invalidates_cache(tmp_path):
    model = make_pipeline(PrivateMeanCentering(), sv.FrameFunction(np.abs, memory=tmp_path))
    ones = np.ones((2, 8, 8))
    for level in 0.25, 0.5:
        assert model.fit([level * ones]).transform([ones])[0, 0].mean() == 1 - level


@pytest.mark.parametrize("stage", [sv.FrameFunction(np.log), PeakScaling()])
def test_non_finite_output_error_names_stage_and_clip(stage):
    clips = [np.ones((3, 8, 8)), np.zeros((3, 8, 8))]
    message = f"{type(stage).__name__}.* returned NaN.* for clip 1"
    with np.errstate(all="ignore"), pytest.raises(ValueError, match=message):
        make_pipeline(stage, sv.ComplexCellPooling()).fit_transform(clips)


def test_stage_after_union_preserves_stream_layouts(model, actions):
    X = model[:2].transform(actions[0][:3])
    changed = sv.FrameFunction(np.positive).fit_transform(X)
    plain, with_function = (sv.TemporalEmbedding().fit(cells) for cells in (X, changed))
    assert with_function.stream_layouts_ == plain.stream_layouts_
    assert_allclose(with_function.transform(changed), plain.transform(X), atol=1e-5)
