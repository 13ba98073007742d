import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sklearn_vnmf as sv
from tests.helpers import make_panning_video

VIDEOS = [make_panning_video((1, 0), 4, (16, 16), seed) for seed in range(4)]
LABELS = [0, 1, 0, 1]
SEQUENCE_MESSAGE = "Insert TemporalPooling or TemporalEmbedding before"
FRAMES_MESSAGE = "Insert ComplexCellPooling and then TemporalPooling or TemporalEmbedding before"


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_snnlds_before_svc_reports_missing_pooling(output):
    fronts = sv.OrientationHistogram(), sv.GradientAmplitude()
    union = make_union(*(make_pipeline(front, sv.ComplexCellPooling(2)) for front in fronts))
    model = make_pipeline(sv.FigureCrop(16), union, sv.SNNLDS(2, random_state=0), SVC())
    with pytest.raises(ValueError, match=rf"clip 0 .*\(4, 2\).*{SEQUENCE_MESSAGE}"):
        model.set_output(transform=output).fit(VIDEOS, LABELS)


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        LogisticRegression(),
        RandomForestClassifier(),
        HistGradientBoostingClassifier(),
        KNeighborsClassifier(),
        StandardScaler(),
        PCA(),
    ],
)
@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (sv.GradientAmplitude(), FRAMES_MESSAGE),
        (sv.ComplexCellPooling(), SEQUENCE_MESSAGE),
        (make_union(sv.GradientAmplitude(), sv.SpatialDerivatives()), FRAMES_MESSAGE),
        (
            make_union(
                make_pipeline(sv.ComplexCellPooling(1), sv.TemporalPooling()),
                sv.ComplexCellPooling(),
            ),
            SEQUENCE_MESSAGE,
        ),
    ],
)
def test_numeric_estimator_after_stage_reports_missing_steps(stage, message, estimator):
    with pytest.raises(ValueError, match=message):
        clone(make_pipeline(stage, estimator)).fit(VIDEOS, LABELS)


def test_cross_validation_reports_missing_steps():
    model = make_pipeline(sv.ComplexCellPooling(), SVC())
    with pytest.raises(ValueError, match=f"ValueError: clip 0 .*{SEQUENCE_MESSAGE}"):
        cross_val_score(model, VIDEOS, LABELS, cv=2)


def test_conversion_error_leaves_no_monitoring_tool():
    tools = list(map(sys.monitoring.get_tool, range(6)))
    cells = sv.Stage().transform(VIDEOS)
    with pytest.raises(TypeError, match=FRAMES_MESSAGE):
        float(cells[0, 0])
    assert list(map(sys.monitoring.get_tool, range(6))) == tools
    with pytest.raises(ValueError, match=FRAMES_MESSAGE):
        cells.astype(float)
    assert list(map(sys.monitoring.get_tool, range(6))) == tools
    with pytest.raises(ValueError, match="setting an array element with a sequence"):
        np.array([[1.0], [1.0, 2.0]])


def test_message_is_the_cause_if_monitoring_tool_is_in_use():
    sys.monitoring.use_tool_id(4, "test")
    try:
        with pytest.raises(ValueError) as raised:
            SVC().fit(sv.Stage().transform(VIDEOS), LABELS)
        assert sys.monitoring.get_tool(4) == "test"
    finally:
        sys.monitoring.free_tool_id(4)
    assert FRAMES_MESSAGE in str(raised.value.__cause__)
