import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import sklearn_vnmf as sv
from sklearn_vnmf.classification.calibration import fit_temperature
from tests.classification.helpers import CLIPS, GROUPS, LABELS, make_single_stream_pipeline
from tests.persistence.helpers import save_and_load


def test_fit_temperature_recovers_planted_temperature(rng):
    logits = rng.normal(size=(4000, 3))
    y = (logits / 0.5 + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(logits, y[:, None] == np.arange(3)) == pytest.approx(0.5, rel=0.1)


@pytest.mark.slow
def test_calibrate_preserves_labels(model, actions, tmp_path):
    clips, y, groups = actions
    pipeline = sv.make_two_stream(memory=tmp_path, random_state=0)
    calibrated = sv.calibrate(pipeline, clips[:9], y[:9], groups[:9])
    probabilities = calibrated.predict_proba(clips[9:])
    assert (calibrated.classes_[probabilities.argmax(1)] == model.predict(clips[9:])).all()
    assert 0.6 < probabilities.max(1).mean() < 0.99


def test_calibrate_supports_mirrored_model(tmp_path):
    model = sv.Mirrored(make_single_stream_pipeline(SVC(C=30)))
    model = sv.calibrate(model, CLIPS, LABELS, GROUPS)
    flipped = CLIPS[1][:, :, ::-1]
    answers = sv.label_clips(save_and_load(model, tmp_path / "model"), [flipped, 0 * flipped])
    assert [answer.label for answer in answers] == ["right", None]
    refitted = clone(model).fit(CLIPS, LABELS)
    assert_allclose(refitted.predict_proba(CLIPS), model.predict_proba(CLIPS), atol=1e-4)


@pytest.fixture(scope="module")
def flat_model():
    return sv.calibrate(make_single_stream_pipeline(SVC()), CLIPS, LABELS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(sv.Stage(), model),
        lambda model: GridSearchCV(model, {}, cv=2).fit(CLIPS, LABELS),
        lambda model: model.set_params(svc=make_pipeline(FunctionTransformer(), SVC())),
    ],
    ids=["nested pipeline", "search", "nested classifier"],
)
def test_calibrate_is_invariant_to_nesting(wrap, flat_model):
    actual = sv.calibrate(wrap(make_single_stream_pipeline(SVC())), CLIPS, LABELS)
    assert actual[-1].distance_limit == pytest.approx(flat_model[-1].distance_limit, rel=1e-3)
    assert_allclose(actual.predict_proba(CLIPS), flat_model.predict_proba(CLIPS), atol=1e-3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"groups": GROUPS[:6]}, "inconsistent numbers"),
        ({"X": CLIPS[:6]}, "inconsistent numbers"),
        ({"n_folds": 0}, "n_folds must be"),
        ({"y": pd.Series([*LABELS[:7], None])}, "label of clip 7"),
        ({"model": sv.make_segmenter()}, "segmenter, which calibrates"),
        ({"model": GridSearchCV(SVC(), {})}, "fitted search"),
    ],
)
def test_calibrate_rejects_invalid_arguments(overrides, message):
    arguments = {"model": make_single_stream_pipeline(SVC()), "X": CLIPS, "y": LABELS}
    with pytest.raises(ValueError, match=message):
        sv.calibrate(**arguments | overrides)


@pytest.mark.filterwarnings("ignore:Label not")
def test_calibrate_gives_low_probability_to_absent_label_in_sparse_y():
    y = sparse.csr_array([(1, 0, 0), (0, 1, 0)] * 4)
    pipeline = make_single_stream_pipeline(OneVsRestClassifier(SVC(C=30)))
    assert clone(pipeline).fit(CLIPS, y).predict(CLIPS).shape == y.shape
    assert sv.calibrate(pipeline, CLIPS, y).predict_proba(CLIPS)[:, 2].max() < 0.2
