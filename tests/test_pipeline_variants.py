"""Attribution, timelines, calibration and saving with non-default streams, targets and inputs."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, SVR

import sklearn_vnmf as sv
from sklearn_vnmf.clips.estimator import pack_cells
from sklearn_vnmf.datasets import load_video_folder
from tests.classification.helpers import CLIPS, make_single_stream_pipeline, make_translation_clip
from tests.persistence.helpers import save_and_load


@pytest.mark.slow
@pytest.mark.parametrize("regressor", [SVR(C=10), Ridge(0.01)])
def test_pipeline_supports_regression(regressor, tmp_path):
    shifts = [(dx, dy) for dx in range(5) for dy in range(4) if dx or dy]
    clips = [make_translation_clip(*shift, seed) for seed, shift in enumerate(shifts)]
    test_clips = [make_translation_clip(*shift, seed) for seed, shift in enumerate(shifts, 50)]
    y = np.arctan2(*np.transpose(shifts))
    model = make_single_stream_pipeline(regressor).fit(clips, y)
    assert model.score(test_clips, y) > 0.6
    predictions = model.predict(test_clips)
    explanation = sv.explain(model, test_clips[0])
    assert explanation.label is None
    assert explanation.margin == pytest.approx(predictions[0], abs=1e-4)
    assert_allclose(save_and_load(model, tmp_path / "model").predict(test_clips), predictions)
    with pytest.raises(ValueError, match="must be a classifier, got a regressor"):
        sv.calibrate(model, clips, y)
    mirrored = sv.Mirrored(make_single_stream_pipeline(regressor)).fit(clips, y)
    assert mirrored.score(test_clips, y) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    "classifier",
    [
        OneVsRestClassifier(SVC(C=30)),
        MultiOutputClassifier(SVC(C=30)),
        RandomForestClassifier(30, max_features=None, random_state=0),
    ],
)
def test_pipeline_supports_multilabel_targets(classifier, tmp_path):
    y = np.array([(1, 0), (0, 1), (1, 1)] * 4)
    clips = [make_translation_clip(*(3 * labels), seed) for seed, labels in enumerate(y)]
    pipeline = make_single_stream_pipeline(classifier)
    model = sv.calibrate(pipeline, clips[:9], y[:9], np.arange(9) // 3)
    probabilities = model.predict_proba(clips[9:])
    assert (model.predict(clips[9:]) == y[9:]).all()
    assert ((probabilities > 0.5) == y[9:]).all()
    assert sv.explain(model, clips[10]).label == 1
    assert sv.explain(model, clips[10], 0).margin < 0
    loaded = save_and_load(model, tmp_path / "model")
    assert_allclose(loaded.predict_proba(clips[9:]), probabilities, atol=1e-5)


@pytest.mark.slow
def test_pipeline_supports_pandas_input_and_output(clip_directory, tmp_path):
    paths, y, groups = load_video_folder(clip_directory, "^[^_]+")
    table = pd.DataFrame({"clip": paths, "label": y, "person": groups}, range(100, 112))[:6]
    pipeline = sv.make_two_stream(random_state=0).set_output(transform="pandas")
    calibrated = sv.calibrate(pipeline, table[["clip"]], table["label"], table["person"])
    assert isinstance(calibrated[:-1].transform(paths[:1]), pd.DataFrame)
    for model in calibrated, save_and_load(calibrated, tmp_path / "model"):
        assert sv.explain(model, paths[0]).label == y[0]
        assert [segment.label for segment in sv.label_timeline(model, paths[0])] == [y[0]]


def test_pipeline_with_metadata_requests_can_be_saved(tmp_path):
    clips, y = [make_translation_clip(3 * (i % 2), 2, i) for i in range(4)], [0, 1] * 2
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_single_stream_pipeline(SVC().set_fit_request(sample_weight=True))
        model.fit(clips, y, sample_weight=[1, 2, 3, 4])
        assert save_and_load(model, tmp_path / "model").predict(clips).tolist() == y


def test_clip_pipeline_rejects_timelines_as_targets():
    with pytest.raises(ValueError, match="Timelines are for make_segmenter"):
        make_single_stream_pipeline(SVC()).fit(CLIPS[:2], [[(0, 0.1, "right")], []])


class RowDifferences(sv.Stage):
    """The mean absolute frame difference of each row: a stream without patterns or pooling."""

    needs, neighbours = "grey", (0, 1)

    def transform_frames(self, frames):
        return np.abs(frames[:, 1] - frames[:, 0]).mean(2)


def compute_row_differences(X):
    return pack_cells([np.abs(np.diff(np.asarray(cell), axis=0)).mean(2) for cell in X[:, 0]])


def make_extended_pipeline(stream):
    model = sv.make_two_stream(random_state=0)
    model["streams"].transformer_list.append(("custom", stream))
    return model


CUSTOM_STREAM_FACTORIES = {
    "stage": lambda: make_extended_pipeline(RowDifferences()),
    "plain arrays": lambda: make_extended_pipeline(FunctionTransformer(compute_row_differences)),
    "numeric table": lambda: make_extended_pipeline(
        make_pipeline(RowDifferences(), sv.TemporalPooling(0))
    ),
    "single stream": lambda: make_pipeline(
        sv.FigureCrop(32),
        FeatureUnion([("custom", RowDifferences())]),
        sv.TemporalPooling(0),
        SVC(C=30),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CUSTOM_STREAM_FACTORIES)
def test_pipeline_supports_custom_stream(name, actions):
    clips, y, _ = actions
    model = CUSTOM_STREAM_FACTORIES[name]().fit(clips[:9], y[:9])
    explanation = sv.explain(model, clips[2])
    assert explanation.label == "wave2"
    assert explanation.patterns["custom"].any()
    assert "custom" not in explanation.components
    assert explanation.heat.shape == explanation.frames.shape
    assert [segment.label for segment in sv.label_timeline(model, clips[2], window=1)] == ["wave2"]
