import inspect
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted, validate_data

import sklearn_vnmf as sv
from sklearn_vnmf.segmentation.bout_decoder import BoutDecoder
from sklearn_vnmf.segmentation.context_features import ContextFeatures
from sklearn_vnmf.segmentation.frame_scorer import FrameScorer
from tests.helpers import make_texture

EXPORTS = [getattr(sv, name) for name in sv.__all__]
ESTIMATORS = [cls for cls in EXPORTS if inspect.isclass(cls) and issubclass(cls, BaseEstimator)]
SEGMENTER_PARTS = {ContextFeatures, FrameScorer, BoutDecoder}


def assert_all_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert [result for result in results if result["status"] != "passed"] == []


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_defaults_pass_every_check(cls):
    assert_all_checks_pass(cls())


def test_every_estimator_is_exported():
    modules = pkgutil.walk_packages(sv.__path__, "sklearn_vnmf.")
    estimators = {
        cls
        for module in modules
        if not module.name.endswith(".__main__")
        for name, cls in inspect.getmembers(import_module(module.name), inspect.isclass)
        if cls.__module__ == module.name and issubclass(cls, BaseEstimator) and name[0] != "_"
    }
    base_classes = {base for cls in estimators for base in cls.__bases__}
    assert estimators - base_classes - SEGMENTER_PARTS <= set(ESTIMATORS) <= estimators


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_parameter_is_documented_and_checked(cls):
    for name in cls().get_params(deep=False):
        assert f"\n    {name} : " in cls.__doc__ or f"\n{name} : " in cls.__doc__
        if name not in ("verbose", "random_state"):
            with pytest.raises(ValueError, match=name):
                cls(**{name: -1.5}).fit(np.ones((4, 4)), [0, 0, 1, 1])


class RowsToVideo(TransformerMixin, BaseEstimator):
    """Render each row as a scene that moves at the row's speed, since one frame has no flow."""

    def __init__(self, stages=None, random_state=None):
        self.stages, self.random_state = stages, random_state

    def _render_clips(self, X, reset):
        X = validate_data(self, X, reset=reset)
        speeds = np.round(np.tanh(X[:, [-1, 0]] / 2) + 0.3, 3)
        scene = make_texture((12, 12))
        return [np.array([ndimage.shift(scene, t * s, order=1) for t in range(3)]) for s in speeds]

    def fit(self, X, y=None):
        self.stages_ = clone(self.stages).fit(self._render_clips(X, True))
        return self

    def transform(self, X):
        check_is_fitted(self)
        rows = self.stages_.transform(self._render_clips(X, False))
        assert rows.any()
        return rows.astype(float)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "first_stages",
    [[sv.FigureCrop(12), sv.OpticalFlowVNMF("fast")], [sv.GradientAmplitude()]],
    ids=["crop and flow", "gradients"],
)
def test_streams_pass_the_checks_on_moving_clips(first_stages):
    patterns = sv.VNMFPatterns(2, 3, max_iter=2, max_frames=4, random_state=0)
    stages = *first_stages, patterns, sv.ComplexCellPooling(2), sv.TemporalPooling()
    assert_all_checks_pass(RowsToVideo(make_pipeline(*stages)))
