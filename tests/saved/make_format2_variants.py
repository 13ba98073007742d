"""Generator of the files in ``format2/variants``, which are never regenerated.

With version 0.2.0: ``python -m tests.saved.make_format2_variants``
"""

import json
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sklearn_vnmf as sv
from tests.helpers import write_video
from tests.saved.make_format2 import ACTIONS, CLIPS, FEW_PATTERNS

DIRECTORY = Path(__file__).parent / "format2" / "variants"
RECORDING = DIRECTORY / "small_subject.mkv"
TABLE = np.random.RandomState(0).random_sample((6, 144)) ** 4


def make_small_classifier(dynamics=False, **parameters):
    model = sv.make_two_stream(dynamics=dynamics, random_state=0)
    for name in "motion", "boundaries", "form", "change":
        model["streams"].named_transformers[name].set_params(pool__grid=2)
    if not dynamics:
        model.set_params(time__n_slots=3)
    return model.set_params(**FEW_PATTERNS).set_params(**parameters)


def fit_clip_models():
    clips, y, groups = sv.datasets.make_actions(3, actions=ACTIONS, n_frames=24)
    is_binary = y != "jump"
    binary_clips = [clips[index] for index in np.flatnonzero(is_binary)]
    learned_flow = sv.OpticalFlowVNMF("fast", patterns="learned", n_components=2, pattern_size=4)
    learned_flow.set_params(n_epochs=5, n_updates=5, random_state=0)
    unfitted = {
        "dynamics": make_small_classifier(dynamics=True, dynamics__n_components=6),
        "frames": make_small_classifier(
            streams__boundaries="drop",
            streams__form="drop",
            streams__change="drop",
            time="passthrough",
            svc=sv.FrameClassifier(SVC(C=30)),
        ),
        "learned_flow": make_pipeline(
            sv.FigureCrop(32),
            learned_flow,
            sv.OrientationHistogram(4),
            sv.ComplexCellPooling(3),
            sv.SparseNMF(6, random_state=0),
            sv.TemporalPooling(),
            LogisticRegression(alpha=0.01),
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
    models = {name: model.fit(clips, y) for name, model in unfitted.items()}
    models["regression"] = make_small_classifier(svc=Ridge()).fit(clips, 1.0 * (y == "walk"))
    models["calibrated"] = sv.calibrate(make_small_classifier(), clips, y, groups)
    models["calibrated_binary"] = sv.calibrate(
        make_small_classifier(), binary_clips, y[is_binary], groups[is_binary]
    )
    models["calibrated_mirrored"] = sv.calibrate(
        sv.Mirrored(make_small_classifier(time=sv.TemporalPooling(1))), clips, y, groups
    )
    return models


def fit_segmenters():
    """Return fitted segmenters, and write the recording that they are tested on."""
    recordings, timelines, _ = sv.datasets.make_recordings(
        5, actions=ACTIONS, seconds=20, figure_scale=0.3
    )
    write_video(RECORDING, np.asarray(recordings[4]), "libx264", fps=10)
    following = sv.make_segmenter(random_state=0).set_params(bouts__n_landmarks=20)
    following["features"]["patterns"].set_params(
        n_components=4,
        streams__boundaries="drop",
        streams__form="drop",
        streams__motion__pool__grid=2,
        streams__change__pool__grid=2,
        streams__motion__patterns__n_components=4,
        streams__change__patterns__n_components=4,
    )
    models = {
        "segmenter_following": following,
        "segmenter_overlapping": make_pipeline(
            sv.ArenaCrop(32, window=None), sv.Posture(), sv.BoutClassifier(True, n_landmarks=12)
        ),
    }
    return {name: model.fit(recordings[:4], timelines[:4]) for name, model in models.items()}


def fit_table_transformers():
    transformers = {
        "snnlds": sv.SNNLDS(4, frame_shape=(36,), random_state=0),
        "nmf": sv.SparseNMF(3, signs="weak", random_state=0),
        "patterns": sv.VNMFPatterns(2, 3, frame_shape=(6, 6), random_state=0),
        "embedding": sv.TemporalEmbedding(3, frame_shape=(36,)),
        "stream_pca": sv.StreamPCA(n_components=3, frame_shape=(36,)),
    }
    return {f"table_{name}": model.fit(TABLE) for name, model in transformers.items()}


def compute_outputs(name, model):
    """Return the outputs of a model that are compared with the recorded ones."""
    if name.startswith("table_"):
        return {"values": model.transform(TABLE)[0, :12].astype(float).round(4).tolist()}
    if name.startswith("segmenter_"):
        bouts = model.predict([RECORDING])[0]
        return {
            "labels": [bout.label for bout in bouts],
            "starts": [round(bout.start, 3) for bout in bouts],
            "values": [round(bout.confidence, 4) for bout in bouts],
        }
    if name == "regression":
        return {"values": model.predict(CLIPS).round(4).tolist()}
    method = model.predict_proba if hasattr(model, "predict_proba") else model.decision_function
    return {"labels": model.predict(CLIPS).tolist(), "values": method(CLIPS).round(4).tolist()}


def main():
    assert sv.__version__ == "0.2.0"
    DIRECTORY.mkdir(exist_ok=True)
    lines = []
    for name, model in (fit_clip_models() | fit_segmenters() | fit_table_transformers()).items():
        sv.save_model(model, DIRECTORY / f"{name}.vnmf")
        lines.append(f" {json.dumps(name)}: {json.dumps(compute_outputs(name, model))}")
    (DIRECTORY / "outputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
