"""Generator of the files in ``format1``, which are never regenerated. It needs version 0.1.0."""

import json
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sklearn_vnmf as sv

SAVED = Path(__file__).parent
ACTIONS = ["box", "jump", "walk"]
STREAMS = ["motion", "boundaries", "form"]


def make_small_classifier(dynamics=False, **parameters):
    """Return the default pipeline with few patterns and blocks."""
    model = sv.make_two_stream(dynamics=dynamics, random_state=0)
    for name in STREAMS:
        stream = model["streams"].named_transformers[name]
        stream.set_params(patterns__n_components=4, patterns__pattern_size=5, pool__grid=3)
    if not dynamics:
        model.set_params(time__n_slots=4)
    return model.set_params(**parameters)


def make_classifiers():
    flow = sv.OpticalFlowVNMF("fast", patterns="learned", n_components=2, pattern_size=4)
    flow.set_params(n_epochs=5, n_updates=5, random_state=0)
    pool = sv.ComplexCellPooling(3, threshold=0, step=2)
    return {
        "dynamics": make_small_classifier(dynamics=True, dynamics__n_components=8),
        "mirrored": sv.Mirrored(
            make_small_classifier(time=sv.TemporalPooling(1), svc__gamma="scale")
        ),
        "frames": make_small_classifier(
            streams__motion__pool__max_frames=6,
            streams__boundaries="drop",
            streams__form="drop",
            time="passthrough",
            svc=sv.FrameClassifier(SVC(C=30)),
        ),
        "dropped_stream": make_small_classifier(streams__form="drop"),
        "other_grid": make_small_classifier(streams__form__pool__grid=2),
        "learned_flow": make_pipeline(
            sv.FigureCrop(32),
            flow,
            sv.OrientationHistogram(4),
            pool,
            sv.SparseNMF(6, random_state=0),
            sv.TemporalPooling(),
            StandardScaler(),
            LogisticRegression(),
        ),
        "patches": make_pipeline(
            sv.FigureCrop(32),
            sv.GradientAmplitude(),
            sv.PatchPatterns(PCA(4), 5, n_patches=300, random_state=0),
            sv.ComplexCellPooling(3),
            sv.TemporalPooling(),
            SVC(kernel="linear", C=30),
        ),
    }


def fit_transformers(table):
    """Return stages that were fitted on a numeric table with 4 frames of 6 by 6 a row."""
    stages = {
        "snnlds": sv.SNNLDS(4, frame_shape=(36,), random_state=0),
        "nmf": sv.SparseNMF(3, signs="weak", random_state=0),
        "patterns": sv.VNMFPatterns(2, 3, frame_shape=(6, 6), random_state=0),
        "embedding": sv.TemporalEmbedding(3, frame_shape=(36,)),
    }
    return {name: stage.fit(table) for name, stage in stages.items()}


def main():
    assert sv.__version__ == "0.1.0"
    directory = SAVED / "format1"
    directory.mkdir(exist_ok=True)
    clips, y, groups = sv.datasets.make_actions(4, actions=ACTIONS, n_frames=24)
    models = {name: model.fit(clips, y) for name, model in make_classifiers().items()}
    models["calibrated"] = sv.calibrate(make_small_classifier(), clips, y, groups)
    paths, outputs = [SAVED / f"{action}.mkv" for action in ACTIONS], {}
    for name, model in models.items():
        method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
        scores = getattr(model, method)(paths).round(4).tolist()
        outputs[name] = {"predict": model.predict(paths).tolist(), method: scores}
    table = np.random.RandomState(0).random_sample((6, 144)) ** 4
    for name, stage in fit_transformers(table).items():
        models[name] = stage
        outputs[name] = {
            "transform": stage.transform(table)[0, :12].astype(float).round(4).tolist()
        }
    for name, model in models.items():
        sv.save_model(model, directory / f"{name}.vnmf")
    lines = [f" {json.dumps(name)}: {json.dumps(output)}" for name, output in outputs.items()]
    (directory / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
