import io
import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn import ensemble, linear_model, neighbors, svm
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import CallbackSupportMixin, ScoringMonitor
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.metadata_routing import get_routing_for_object

import sklearn_vnmf as sv
from sklearn_vnmf.datasets import load_video_folder
from sklearn_vnmf.persistence import migrations
from tests.persistence.helpers import read_members, save_and_load, write_members

X, Y = make_blobs(60, 4, centers=3, cluster_std=4, random_state=0)


def edit_manifest(path, change):
    content = read_members(path)
    manifest = json.loads(content["manifest.json"])
    change(manifest)
    write_members(path, content | {"manifest.json": json.dumps(manifest)})


def uses_skops(path):
    return any(name.startswith("skops/") for name in read_members(path))


def compute_scores(model, X):
    methods = "predict_proba", "decision_function", "predict"
    return getattr(model, next(name for name in methods if hasattr(model, name)))(X)


def test_model_file_contains_no_path_and_no_private_name(clip_directory, tmp_path, path):
    paths, y, _ = load_video_folder(clip_directory)
    model = sv.make_two_stream(memory=tmp_path / "cache", random_state=0).fit(paths, y)
    loaded = save_and_load(model, path)
    np.testing.assert_allclose(
        compute_scores(loaded, paths[:3]), compute_scores(model, paths[:3]), atol=1e-6
    )
    content = b"".join(read_members(path).values())
    for private_text in (
        os.fsencode(clip_directory.parent.name),
        b"p0_box",
        b"._estimators",
        b"_dual_coef_",
    ):
        assert private_text not in content
    assert not uses_skops(path)
    assert model["crop"].memory == tmp_path / "cache"
    assert type(loaded["svc"]) is SVC
    assert loaded["svc"].get_params() == model["svc"].get_params()


def test_every_stage_class_round_trips(actions, path):
    clips, y, _ = actions
    front_ends = [
        [
            sv.OpticalFlowVNMF(patterns="learned", n_epochs=1, n_updates=2, pattern_size=3),
            sv.OrientationHistogram(),
        ],
        [sv.GradientAmplitude(), sv.PatchPatterns(PCA(2), 3)],
    ]
    for front_end, encoder in zip(front_ends, (sv.SNNLDS(4), sv.SparseNMF(4)), strict=True):
        stages = (
            sv.FigureCrop(12),
            *front_end,
            sv.ComplexCellPooling(2),
            encoder,
            sv.FrameClassifier(),
        )
        model = sv.Mirrored(make_pipeline(*stages)).fit(clips[:3], y[:3])
        actual = save_and_load(model, path).decision_function(clips[3:5])
        np.testing.assert_allclose(actual, model.decision_function(clips[3:5]), atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"gamma": 0.05}, {"gamma": "auto"}, {"kernel": "poly", "degree": 2, "coef0": 1.0}],
)
def test_svc_is_stored_by_its_support_vectors(options, n_classes, path):
    table = pd.DataFrame(X / 3, columns=list("abcd"))
    labels = np.array(["7", "12", "x"])[Y % n_classes]
    model = SVC(C=30, class_weight="balanced", tol=1e-8, **options).fit(table, labels)
    assert len(model.support_) < len(X)
    loaded = save_and_load(model, path)
    assert not uses_skops(path)
    np.testing.assert_allclose(
        compute_scores(loaded, table + 1), compute_scores(model, table + 1), atol=1e-5
    )
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
    np.testing.assert_array_equal(loaded.support_, model.support_)
    assert repr(loaded) == repr(model)


def test_svc_that_a_refit_would_change_is_stored_exactly(path, rng):
    model = SVC().fit(X, Y, sample_weight=rng.random(len(X)))
    np.testing.assert_array_equal(
        compute_scores(save_and_load(model, path), X), compute_scores(model, X)
    )
    assert uses_skops(path)


def test_svc_from_another_scikit_learn_is_refitted(path, monkeypatch):
    model = SVC(C=30).fit(X, Y)
    sv.save_model(model, path)
    assert uses_skops(path)
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    np.testing.assert_allclose(
        compute_scores(sv.load_model(path), X), compute_scores(model, X), atol=0.01
    )


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(3),
        ensemble.ExtraTreesRegressor(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
        ensemble.VotingClassifier([("a", sv.SoftmaxClassifier()), ("b", SVC())]),
        neighbors.KNeighborsClassifier(),
        neighbors.KNeighborsRegressor(algorithm="ball_tree"),
        MLPClassifier(5, tol=1.0, random_state=np.random.RandomState(0)),
        CalibratedClassifierCV(make_pipeline(sv.TemporalPooling(), SVC()), cv=StratifiedKFold(2)),
        CalibratedClassifierCV(svm.LinearSVC(), method="isotonic", cv=2),
        MultiOutputClassifier(linear_model.LogisticRegression(max_iter=1000)),
        make_pipeline(SelectKBest(k=2), StandardScaler(), linear_model.RidgeCV()),
        make_pipeline(FunctionTransformer(np.tanh), GridSearchCV(svm.SVR(), {"C": [1, 2]})),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learn_estimator_round_trips(model, path):
    model.fit(X, np.c_[Y == 0, Y == 1] if isinstance(model, MultiOutputClassifier) else Y)
    loaded = save_and_load(model, path)
    np.testing.assert_allclose(
        compute_scores(loaded, X + 1), compute_scores(model, X + 1), atol=1e-6
    )
    assert type(clone(loaded)) is type(model)


def _point_child_outside(forest):
    forest.estimators_[0].tree_.children_left[0] = 10**6


def _point_child_back(forest):
    forest.estimators_[0].tree_.children_right[0] = 0


def _point_feature_outside(boosting):
    boosting._predictors[0][0].nodes["feature_idx"][0] = 4


@pytest.mark.parametrize(
    ("model", "corrupt"),
    [
        (ensemble.RandomForestClassifier(2), _point_child_outside),
        (ensemble.RandomForestClassifier(2), _point_child_back),
        (ensemble.HistGradientBoostingClassifier(max_iter=1), _point_feature_outside),
        (
            ensemble.GradientBoostingClassifier(n_estimators=1),
            lambda model: setattr(model, "estimators_", np.tile(model.estimators_, 2)),
        ),
        (neighbors.KNeighborsClassifier(), lambda model: model._y.fill(3)),
        (svm.NuSVC(), lambda model: setattr(model, "_intercept_", np.zeros(1))),
    ],
)
def test_load_model_rejects_indices_out_of_bounds(model, corrupt, path):
    corrupt(model.fit(X, Y))
    with pytest.raises(ValueError, match="damaged"):
        save_and_load(model, path)


def test_save_model_names_unsupported_value(path):
    for model, message in [
        (FunctionTransformer(lambda X: X), "lambda.*use def"),
        (neighbors.KernelDensity().fit(X), "KDTree.*joblib"),
        (Shift(Path("offsets.csv")), r"Shift\.by is a path"),
        (path, "must be an estimator instance"),
    ]:
        with pytest.raises(ValueError, match=message):
            sv.save_model(model, path)
    assert not path.exists()


def test_output_config_and_metadata_requests_round_trip(path):
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        svc = SVC(tol=1e-8).set_fit_request(sample_weight="weights")
        model = make_pipeline(sv.TemporalPooling(), scaler, svc).set_output(transform="pandas")
        loaded = save_and_load(model.fit(X, Y), path)
        pd.testing.assert_frame_equal(loaded[:-1].transform(X), model[:-1].transform(X))
        assert isinstance(loaded[0].transform(X), pd.DataFrame)
        assert loaded[1].get_metadata_routing().consumes("fit", ["sample_weight"]) == set()
        assert loaded.get_metadata_routing().consumes("fit", ["weights"]) == {"weights"}


def test_automatic_request_stays_enabled_beside_explicit_request(path):
    with sklearn.config_context(enable_metadata_routing=True):
        for model in SVC(), linear_model.Ridge():
            loaded = save_and_load(model.set_score_request(sample_weight="weights"), path)
            for estimator in model, loaded:
                routing = get_routing_for_object(estimator)
                assert routing.consumes("fit", ["sample_weight"]) == {"sample_weight"}
                assert routing.consumes("score", ["weights"]) == {"weights"}


def test_splitter_request_round_trips(path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = CalibratedClassifierCV(cv=GroupKFold(2).set_split_request(groups="subjects"))
        routing = save_and_load(model, path).get_metadata_routing()
        assert routing.consumes("fit", ["subjects"]) == {"subjects"}


class MonitoredMean(CallbackSupportMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean()
        return self


def test_callbacks_are_not_saved(path):
    monitor = ScoringMonitor(scoring_train="accuracy")
    classifier = linear_model.LogisticRegression(solver="lbfgs").set_callbacks(monitor)
    model = make_pipeline(StandardScaler(), classifier).set_callbacks(monitor).fit(X, Y)
    np.testing.assert_array_equal(
        save_and_load(model, path).predict_proba(X), model.predict_proba(X)
    )
    assert classifier._skl_callbacks == [monitor]
    user_model = MonitoredMean().set_callbacks(monitor).fit(X)
    assert vars(save_and_load(user_model, path, trusted=[MonitoredMean])) == {"mean_": X.mean()}


class Shift(TransformerMixin, BaseEstimator):
    def __init__(self, by=0.0):
        self.by = by

    def fit(self, X, y=None):
        self.mean_, self._spread = X.mean(0), {"all": np.float32(X.std()), 2: (np.inf, None)}
        return self

    def transform(self, X):
        return (X - self.mean_) / self._spread["all"] + self.by


def halve(X):
    return X / 2


def test_user_classes_and_functions_must_be_trusted(path):
    model = make_pipeline(Shift(2.0), FunctionTransformer(halve)).fit(X)
    sv.save_model(model, path)
    for trusted in [], [Shift]:
        with pytest.raises(ValueError, match=r"test_model_files\.halve.*trusted=\[Shift, halve\]"):
            sv.load_model(path, trusted=trusted)
    with pytest.raises(ValueError, match="not of their names"):
        sv.load_model(path, trusted=["Shift"])
    loaded = sv.load_model(path, trusted=[halve, Shift])
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    assert loaded[0]._spread == model[0]._spread


class Background(sv.Stage):
    needs = gives = "grey"

    def __init__(self, gain=1.0, memory=None):
        self.gain, self.memory = gain, memory

    def fit_clips(self, clips, y):
        self.mean_ = np.mean([clip[0] for clip in clips], 0)

    def transform_frames(self, frames):
        return self.gain * np.abs(frames - self.mean_)


def test_user_stage_round_trips(actions, tmp_path, path):
    clips, y, _ = actions
    final_steps = sv.ComplexCellPooling(2), sv.TemporalPooling(), SVC()
    model = make_pipeline(Background(2.0, memory=tmp_path), *final_steps).fit(clips[:6], y[:6])
    loaded = save_and_load(model, path, trusted=[Background])
    assert loaded[0].get_params() == {"gain": 2.0, "memory": None}
    np.testing.assert_allclose(
        compute_scores(loaded, clips[6:]), compute_scores(model, clips[6:]), atol=1e-6
    )


def test_load_model_imports_no_function(path):
    skops.io.dump({"format": 1, "model": FunctionTransformer(os.getcwd)}, path)
    with pytest.raises(ValueError, match="getcwd"):
        sv.load_model(path)
    sv.save_model(FunctionTransformer(os.getcwd), path)
    with pytest.raises(ValueError, match=r"trusted=\[getcwd\]"):
        sv.load_model(path)


def test_load_model_unsets_memory(path):
    def set_memory(manifest):
        for entry in manifest["objects"]:
            entry["parameters"]["memory"] = "elsewhere"

    model = make_pipeline(sv.FigureCrop(memory="elsewhere"), memory="elsewhere")
    sv.save_model(model, path)
    edit_manifest(path, set_memory)
    format_2_model = sv.load_model(path)
    skops.io.dump({"format": 1, "model": model}, path)
    for loaded in format_2_model, sv.load_model(path):
        assert loaded.memory is None
        assert loaded[0].memory is None


def test_migration_renames_removes_and_adds_parameters(path, monkeypatch):
    def set_old_parameters(manifest):
        manifest["objects"][0]["parameters"] = {"pieces": 5, "gone": 1}

    sv.save_model(sv.TemporalPooling(), path)
    edit_manifest(path, set_old_parameters)
    with pytest.raises(ValueError, match="unknown parameter 'gone'"):
        sv.load_model(path)
    migration = migrations.Migration(
        {"pieces": "n_segments", "gone": None}, added={"deviation": False}
    )
    monkeypatch.setitem(migrations.MIGRATIONS, "TemporalPooling", migration)
    assert repr(clone(sv.load_model(path))) == "TemporalPooling(deviation=False, n_segments=5)"
    assert save_and_load(sv.TemporalPooling(), path).deviation is True


def test_load_model_rejects_newer_damaged_and_foreign_files(path):
    write_members(path, {"manifest.json": '{"format": 3, "objects": "of a new kind"}'})
    with pytest.raises(ValueError, match="format 3, from a later version"):
        sv.load_model(path)
    sv.save_model(sv.TemporalPooling(), path, overwrite=True)
    original = path.read_bytes()
    edit_manifest(path, lambda manifest: manifest["objects"][0].update(name="NewStage"))
    with pytest.raises(ValueError, match="NewStage, which is from a later version"):
        sv.load_model(path)
    flipped = original[:60] + bytes([original[60] ^ 255]) + original[61:]
    for content in original[:100], flipped, b"", skops.io.dumps([1]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            sv.load_model(path)


def test_load_model_rejects_large_file_before_unpacking(path):
    model = sv.SparseNMF()
    model.components_ = np.zeros(2**22)
    sv.save_model(model, path)
    content, intact = read_members(path), path.read_bytes()
    size = len(content["arrays/0.npy"]).to_bytes(4, "little")
    understated = intact.replace(size, (200).to_bytes(4, "little"))
    header = io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (2**27,)}
    np.lib.format.write_array_header_1_0(header, shape)
    write_members(path, content | {"arrays/0.npy": header.getvalue()})
    cases = {intact: "larger max_bytes", understated: "damaged", path.read_bytes(): "damaged"}
    tracemalloc.start()
    for data, message in cases.items():
        path.write_bytes(data)
        with pytest.raises(ValueError, match=message):
            sv.load_model(path, max_bytes=2**20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21


def test_max_bytes_counts_each_reference_to_an_array(path):
    def repeat_array(manifest):
        manifest["objects"][0]["attributes"]["components_"] = [{"array": "arrays/0.npy"}] * 20

    model = sv.SparseNMF()
    model.components_ = np.zeros(2**14)
    save_and_load(model, path, max_bytes=2**20)
    edit_manifest(path, repeat_array)
    with pytest.raises(ValueError, match="exceeds max_bytes"):
        sv.load_model(path, max_bytes=2**20)


def test_failed_save_keeps_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError("No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="space"):
        sv.save_model(sv.TemporalPooling(), tmp_path / "model", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_save_model_replaces_only_model_files_and_empty_files(path):
    model = sv.TemporalPooling()
    saved = Path(__file__).parents[1] / "saved"
    model_names = "format1/nmf.vnmf", "format2/variants/table_nmf.vnmf"
    for content in b"", *((saved / name).read_bytes() for name in model_names):
        path.write_bytes(content)
        assert isinstance(save_and_load(model, path), sv.TemporalPooling)
    write_members(path, {"manifest.json": '{"format": 2, "versions": {}}'})
    for content in path.read_bytes(), skops.io.dumps(SVC()), (saved / "box.mkv").read_bytes():
        path.write_bytes(content)
        with pytest.raises(FileExistsError, match="overwrite=True"):
            sv.save_model(model, path)
        assert path.read_bytes() == content
    sv.save_model(model, path, overwrite=True)
    assert isinstance(sv.load_model(path), sv.TemporalPooling)
