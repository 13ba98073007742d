import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import sklearn_vnmf as sv
from tests.helpers import (
    make_moving_patch_video,
    make_panning_video,
)

MOVING_PATCH = make_moving_patch_video([(8 + 3 * t, 36) for t in range(30)])


def measure_speed(*steps):
    flow = sv.OpticalFlowVNMF(needs_track=True)
    cell = make_pipeline(sv.FigureCrop(64), *steps, flow).fit_transform([MOVING_PATCH])[0, 0]
    return np.median(cell[:, 24:40, 24:40, 0])


def test_track_is_preserved_by_functions_and_required_by_flow():
    def apply_with_frames(X):
        return [cell.with_frames(np.asarray(cell) ** 0.8) for cell in X[:, 0]]

    def apply_operator(X):
        return [cell**0.8 for cell in X[:, 0]]

    expected = measure_speed()
    assert expected > 3
    steps = (
        sv.FrameFunction(np.sqrt),
        FunctionTransformer(apply_with_frames),
        FunctionTransformer(apply_operator),
    )
    assert_allclose([measure_speed(step) for step in steps], expected, rtol=0.05)
    for dtype in np.float32, np.uint8:
        bare = FunctionTransformer(lambda X, t=dtype: [(255 * c).astype(t) for c in X[:, 0]])
        with pytest.raises(ValueError, match=r"clip 0 is a bare array.*FrameFunction"):
            measure_speed(bare)


def test_default_pipeline_rejects_arrays_without_grid(actions):
    model = sv.make_two_stream()
    model.steps.insert(2, ("custom", FunctionTransformer(lambda X: [np.hstack(row) for row in X])))
    with pytest.raises(ValueError, match="its grid is lost"):
        model.fit(actions[0][:2], [0, 1])


def test_description_is_immutable_and_reaches_pooled_cell():
    clip = sv.Clip(MOVING_PATCH, fps=50)
    patterns = sv.VNMFPatterns(4, 5, mirror=True, random_state=0)
    stages = sv.FigureCrop(24, fps=25), sv.OpticalFlowVNMF(), patterns, sv.ComplexCellPooling(3)
    X = make_pipeline(*stages).set_params(complexcellpooling__step=2).fit_transform([clip])
    description = pickle.loads(pickle.dumps(np.sqrt(2 * X[0, 0]))).description
    assert_array_equal(description.frame_numbers, np.arange(0, 30, 4))
    assert_allclose(description.times, description.frame_numbers / 50)
    assert_array_equal(description.track, stages[0].transform([clip])[0, 0].track[::2])
    assert_array_equal(description.components, patterns.components_)
    assert (description.grid, description.mirror_pairs) == ((3, 3), (1, 0, 3, 2))
    with pytest.raises(dataclasses.FrozenInstanceError):
        description.grid = None
    with pytest.raises(ValueError, match="read-only"):
        X[0, 0].times[0] = 1


def test_sequences_are_joined_by_frame_number():
    field = np.arange(12.0).reshape(12, 1, 1, 1) + 1
    pools = (sv.ComplexCellPooling(1, normalize=False, step=step) for step in (5, 1))
    joined = make_pipeline(make_union(*pools), sv.Stage()).fit_transform([field])[0, 0]
    assert joined[:, 0].tolist() == [1, 1, 1, 6, 6, 6, 6, 6, 11, 11, 11, 11]
    assert_array_equal(joined[:, 1], field.ravel())


def test_channel_type_is_not_inferred_from_channel_count():
    flow = sv.OpticalFlowVNMF().fit_transform([make_panning_video((1, 0), 3, (16, 16))])
    responses = sv.VNMFPatterns(3, 3, random_state=0).fit_transform(flow)
    assert sv.SpatialDerivatives().transform(responses)[0, 0].shape == (3, 16, 16, 6)
    with pytest.raises(ValueError, match="'responses', but this stage needs a video"):
        sv.GradientAmplitude().transform(responses)
    with pytest.raises(ValueError, match=r"mirror=True must know.*mirror=False"):
        sv.VNMFPatterns(mirror=True).fit(responses)
