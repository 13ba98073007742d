import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sklearn_vnmf as sv
from sklearn_vnmf.model_selection.cross_fitting import CrossFitter


@pytest.mark.parametrize("n_groups", [2, 3, 7])
def test_cross_fitter_does_not_leak_test_clips(n_groups, monkeypatch, rng):
    for cls in sv.VNMFPatterns, sv.SpaceTimePatterns, sv.TemporalEmbedding:

        def fit_and_record_indices(self, clips, y, fit=cls.fit_clips):
            fit(self, clips, y)
            self.train_indices_ = {int(clip.name.removeprefix("clip ")) for clip in clips}

        monkeypatch.setattr(cls, "fit_clips", fit_and_record_indices)
    groups = np.repeat(np.arange(n_groups), 2)
    clips, y = list(rng.random((len(groups), 3, 10, 10))), np.tile([0, 1], n_groups)
    stages = sv.FigureCrop(8), sv.VNMFPatterns(2, 3, random_state=0), sv.ComplexCellPooling(2)
    model = make_pipeline(*stages, sv.TemporalEmbedding(patterns=sv.SpaceTimePatterns()), SVC())
    folds = list(LeaveOneGroupOut().split(y, y, groups))
    fitted_folds = CrossFitter(model, clips, y).fit_folds(folds, lambda fold: fold)
    for fold, (train, test) in zip(fitted_folds, folds, strict=True):
        patterns, embedding = fold.model[1], fold.model[3]
        assert set() < patterns.train_indices_ <= embedding.train_indices_ == set(train)
        assert embedding.patterns_.train_indices_ == patterns.train_indices_
        actual = fold.final_steps[-1].decision_function(fold.X_test)
        expected = fold.model.decision_function([clips[i] for i in test])
        np.testing.assert_allclose(actual, expected, atol=1e-5)
        assert len(embedding.trajectories_) == len(train)
    assert len({id(fold.model[1]) for fold in fitted_folds}) == 2
