import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils import estimator_html_repr

import sklearn_vnmf as sv
from tests.helpers import make_panning_video

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
VIDEOS = [make_panning_video((1, 0), 6, (16, 16), seed) for seed in range(4)]
LABELS = [0, 1, 0, 1]


def make_model(output="default"):
    patterns = sv.VNMFPatterns(3, 3, random_state=0)
    streams = [
        ("form", make_pipeline(sv.SpatialDerivatives(), patterns, sv.ComplexCellPooling((1, 2)))),
        ("hog", make_pipeline(sv.OrientationHistogram(4), sv.ComplexCellPooling(2))),
    ]
    steps = [
        ("identity", sv.Stage()),
        ("streams", FeatureUnion(streams)),
        ("time", sv.TemporalPooling(2)),
        ("svc", SVC(tol=1e-8)),
    ]
    return Pipeline(steps).set_output(transform=output)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_pooled_column_names_identify_their_values(output, tmp_path):
    model = make_model(output).fit(VIDEOS, LABELS)
    form, hog = np.asarray(model[:2].transform(VIDEOS))[0]
    expected = {}
    for prefix, cell, n_blocks in (
        ("form__block{}__pattern{}", form, 2),
        ("hog__block{}__channel{}", hog, 4),
    ):
        frames = np.asarray(cell).reshape(6, n_blocks, -1)
        statistics = {
            "mean": frames.mean(0),
            "std": frames.std(0),
            "segment0": frames[:3].mean(0),
            "segment1": frames[3:].mean(0),
        }
        for statistic, values in statistics.items():
            for index, value in np.ndenumerate(values):
                expected[f"{prefix.format(*index)}__{statistic}"] = value
    sv.save_model(model, tmp_path / "model")
    for pipeline in model, sv.load_model(tmp_path / "model"):
        names = pipeline[:-1].get_feature_names_out().tolist()
        rows = pipeline[:-1].transform(VIDEOS)
        assert sorted(names) == sorted(expected)
        assert_allclose(np.asarray(rows)[0], [expected[name] for name in names], atol=1e-6)
        if output == "pandas":
            assert rows.columns.tolist() == names


def test_streams_are_numbered_without_input_names():
    model = make_model().fit(VIDEOS, LABELS)
    assert model["time"].get_feature_names_out()[6] == "stream1__block0__channel0__mean"
    model.steps.insert(2, ("function", sv.FrameFunction(np.sqrt)))
    names = model.fit(VIDEOS, LABELS)[:-1].get_feature_names_out()
    assert names[6] == "stream1__block0__channel0__mean"


def test_streams_of_one_transformer_have_distinct_names():
    stage = sv.TemporalPooling(0, deviation=False)
    X = FeatureUnion([(name, sv.Stage()) for name in "abc"]).fit_transform([np.ones((2, 1))])
    names = stage.fit(X).get_feature_names_out(["a__x0", "a__x1", "b__y0"])
    assert names.tolist() == [f"{stream}__feature0__mean" for stream in ("a__x0", "a__x1", "b")]


def test_scalar_columns_do_not_mislabel_streams():
    length = FunctionTransformer(lambda X: np.array([[len(clip)] for clip in X]))
    X = FeatureUnion([("length", length), ("clip", sv.Stage())]).fit_transform([np.ones((5, 1))])
    stage = sv.TemporalPooling(0, deviation=False).set_output(transform="pandas")
    row = stage.fit_transform(pd.DataFrame(X, columns=["length", "clip"])).iloc[0]
    assert row.to_dict() == {"stream0__feature0__mean": 1, "stream1__feature0__mean": 5}


def test_table_columns_are_named_by_input_or_position():
    table = pd.DataFrame(np.ones((3, 2)), columns=["speed", "area"])
    stage = sv.TemporalPooling(0, deviation=False)
    assert stage.fit(table).get_feature_names_out().tolist() == ["speed__mean", "area__mean"]
    assert stage.fit(table.to_numpy()).get_feature_names_out().tolist() == ["x0__mean", "x1__mean"]
    stage.set_params(frame_shape=(1,))
    assert stage.fit(table).get_feature_names_out().tolist() == ["feature0__mean"]
    pooling = sv.ComplexCellPooling((1, 2), frame_shape=(4, 4, 3)).fit(np.ones((1, 96)))
    assert pooling.get_feature_names_out()[[0, -1]].tolist() == [
        "frame0__block0__channel0",
        "frame1__block1__channel2",
    ]
    patterns = sv.VNMFPatterns(2, 3, frame_shape=(4, 5), random_state=0).fit(np.ones((1, 20)))
    assert patterns.get_feature_names_out()[-1] == "frame0__row3__column4__pattern1"
    assert pooling.fit(VIDEOS).get_feature_names_out().tolist() == ["complexcellpooling0"]


def test_embedding_columns_are_named_by_role():
    union = FeatureUnion([("pool", sv.ComplexCellPooling(2)), ("net", sv.PretrainedFeatures())])
    model = make_pipeline(union, sv.TemporalEmbedding(with_distance=True))
    rows = model.set_output(transform="pandas").fit_transform(VIDEOS[:3])
    expected = ["mds0", "mds1", "pretrained_mds0", "pretrained_mds1", "nearest_distance"]
    assert rows.columns.tolist() == model.get_feature_names_out().tolist() == expected
    assert_allclose(rows["nearest_distance"], 0, atol=1e-6)


@pytest.mark.parametrize(
    ("path", "prefix"),
    [
        ("format1/dynamics.vnmf", "temporalpooling"),
        ("format1.vnmf", "temporalembedding"),
        ("format2/classifier.vnmf", "temporalembedding"),
        ("format2/variants/dynamics.vnmf", "temporalpooling"),
    ],
)
def test_saved_models_keep_their_column_names(path, prefix):
    """A later step that was fitted on a DataFrame would reject other names."""
    transformer = sv.load_model(SAVED_DIRECTORY / path)[:-1].set_output(transform="pandas")
    rows = transformer.transform([SAVED_DIRECTORY / "box.mkv"])
    expected = [f"{prefix}{index}" for index in range(rows.shape[1])]
    assert rows.columns.tolist() == transformer.get_feature_names_out().tolist() == expected


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_html_repr_counts_only_numeric_columns(output):
    model = make_model(output).fit(VIDEOS, LABELS)
    for html in estimator_html_repr(model), model._repr_html_():
        assert re.findall(r">(\d+) features?<", html) == ["88"]
    assert model[0].get_feature_names_out().tolist() == ["stage0"]
