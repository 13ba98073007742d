"""Generator of the files in ``sklearn16``, which are never regenerated.

With scikit-learn 1.6, once with each of the versions 0.1.0 and 0.2.0:
``python tests/saved/make_sklearn16.py``
"""

import json
from pathlib import Path

import numpy as np
import sklearn
from scipy import sparse
from sklearn import ensemble, linear_model, neighbors, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_vnmf as sv

DIRECTORY = Path(__file__).parent / "sklearn16"
ACTIONS = ["box", "jump", "walk"]
CLIPS = [DIRECTORY.parent / f"{action}.mkv" for action in ACTIONS]
Y = np.arange(30) % 3
X = np.random.RandomState(0).random_sample((30, 4)) + 0.3 * np.eye(4)[Y]


def fit_calibrated_classifier():
    clips, y, groups = sv.datasets.make_actions(3, actions=ACTIONS, n_frames=24)
    model = sv.make_two_stream(random_state=0).set_params(time__n_slots=3)
    for _, stream in model["streams"].transformer_list:
        stream.set_params(patterns__n_components=4, pool__grid=2)
    return sv.calibrate(model, clips, y, groups)


def fit_table_classifiers():
    """Return the classifiers that this version can save, with a pipeline as their container."""
    classifiers = {
        "svc": svm.SVC(C=30),
        "nu_svc": svm.NuSVC(),
        "logistic": linear_model.LogisticRegression(C=3),
        "logistic_cv": linear_model.LogisticRegressionCV(Cs=2, cv=2),
        "passive_aggressive": linear_model.PassiveAggressiveClassifier(random_state=0),
    }
    if sv.__version__ != "0.1.0":
        classifiers |= {
            "forest": ensemble.RandomForestClassifier(2, random_state=0),
            "boosting": ensemble.GradientBoostingClassifier(n_estimators=1, random_state=0),
            "histogram": ensemble.HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=5),
            "neighbours": neighbors.KNeighborsClassifier(),
            "imputer": make_pipeline(SimpleImputer(), svm.SVC(tol=1e-8)),
            "sigmoid": CalibratedClassifierCV(svm.SVC(), cv=2),
            "platt": svm.SVC(probability=True, random_state=0),
        }
    return Pipeline([(name, classifier.fit(X, Y)) for name, classifier in classifiers.items()])


def compute_outputs(name, model):
    """Return the outputs of each part of a model that are compared with the recorded ones."""
    if name.startswith("calibrated"):
        return {"model": model.predict_proba(CLIPS)}
    if name.startswith("scaler"):
        return {"model": np.asarray(model.transform(X[:3]))}
    if name.startswith("sparse"):
        return {"model": model.decision_function(sparse.csr_matrix(X[:3]))}
    return {
        part: classifier.predict_proba(X[:3])
        if hasattr(classifier, "predict_proba")
        else classifier.decision_function(X[:3])
        for part, classifier in model.steps
    }


def main():
    assert sklearn.__version__.startswith("1.6.")
    DIRECTORY.mkdir(exist_ok=True)
    models = {
        "calibrated": fit_calibrated_classifier(),
        "classifiers": fit_table_classifiers(),
        "scaler": StandardScaler().set_output(transform="pandas").fit(X),
    }
    if sv.__version__ != "0.1.0":
        models["sparse"] = svm.SVC().fit(sparse.csr_matrix(X), Y)
    outputs = {}
    for prefix, model in models.items():
        name = f"{prefix}_{sv.__version__}"
        sv.save_model(model, DIRECTORY / f"{name}.vnmf")
        parts = compute_outputs(name, model).items()
        outputs[name] = {part: values.round(5).tolist() for part, values in parts}
    (DIRECTORY / f"outputs_{sv.__version__}.json").write_text(json.dumps(outputs) + "\n")


if __name__ == "__main__":
    main()
