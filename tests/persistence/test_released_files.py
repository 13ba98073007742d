"""The model files that released versions wrote still give their recorded outputs."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import sklearn_vnmf as sv
from tests.persistence.helpers import read_members, save_and_load, write_members
from tests.saved import make_format2, make_format2_variants, make_sklearn16
from tests.saved.scenes import make_scenes

SAVED = Path(__file__).parents[1] / "saved"
CLIPS = [SAVED / f"{action}.mkv" for action in ("box", "jump", "walk")]
FORMAT_1 = json.loads((SAVED / "format1" / "answers.json").read_text())
FORMAT_2_VARIANTS = json.loads((make_format2_variants.DIRECTORY / "outputs.json").read_text())
SKLEARN_16 = {
    name: outputs
    for file in sorted(make_sklearn16.DIRECTORY.glob("*.json"))
    for name, outputs in json.loads(file.read_text()).items()
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", FORMAT_1)
def test_format_1_gives_recorded_outputs_after_saving_again(name, path):
    model = sv.load_model(SAVED / "format1" / f"{name}.vnmf")
    reloaded = save_and_load(model, path)
    assert repr(clone(reloaded)) == repr(model)
    outputs = dict(FORMAT_1[name])
    if "transform" in outputs:
        table = np.random.RandomState(0).random_sample((6, 144)) ** 4
        np.testing.assert_allclose(
            reloaded.transform(table)[0, :12], outputs["transform"], atol=0.01
        )
        return
    labels = outputs.pop("predict")
    ((method, expected),) = outputs.items()
    actual = getattr(reloaded, method)(CLIPS)
    assert reloaded.classes_[actual.argmax(1)].tolist() == labels
    np.testing.assert_allclose(actual, expected, atol=0.1)


def test_format_1_default_model_gives_recorded_outputs():
    expected = json.loads((SAVED / "format1.json").read_text())
    model = sv.load_model(SAVED / "format1.vnmf")
    assert model.predict(CLIPS).tolist() == [Path(name).stem for name in expected]
    np.testing.assert_allclose(model.predict_proba(CLIPS), list(expected.values()), atol=0.03)


def test_format_1_crop_gives_recorded_windows():
    expected = json.loads((SAVED / "format1" / "windows.json").read_text())
    crop = sv.load_model(SAVED / "format1.vnmf")["crop"]
    for name, video in make_scenes().items():
        track = crop.transform([video])[0, 0].track
        np.testing.assert_allclose(track[[0, -1]], expected[name], atol=1, err_msg=name)


def test_format_2_gives_recorded_outputs():
    directory = SAVED / "format2"
    expected = json.loads((directory / "answers.json").read_text())
    models = (sv.load_model(directory / f"{name}.vnmf") for name in ("classifier", "segmenter"))
    actual = make_format2.compute_outputs(*models)
    assert actual["labels"] == expected["labels"]
    np.testing.assert_allclose(actual["starts"], expected["starts"], atol=0.15)
    for name in "scores", "confidences":
        np.testing.assert_allclose(actual[name], expected[name], atol=0.03, err_msg=name)


@pytest.mark.parametrize("name", FORMAT_2_VARIANTS)
def test_format_2_variant_gives_its_recorded_outputs(name):
    model = sv.load_model(make_format2_variants.DIRECTORY / f"{name}.vnmf")
    actual = make_format2_variants.compute_outputs(name, model)
    expected = FORMAT_2_VARIANTS[name]
    assert actual.get("labels") == expected.get("labels")
    np.testing.assert_allclose(actual.get("starts", []), expected.get("starts", []), atol=0.15)
    np.testing.assert_allclose(actual["values"], expected["values"], atol=0.01, rtol=0.01)


def test_format_1_forecasts_within_bounds():
    table = np.random.RandomState(0).random_sample((6, 144)) ** 4
    forecast = sv.load_model(SAVED / "format1" / "snnlds.vnmf").forecast(table, 500)
    assert 0 <= forecast.min() < forecast.max() <= 1


def test_format_1_needs_no_module_path(path):
    content = read_members(SAVED / "format1" / "embedding.vnmf")
    schema = content["schema.json"].replace(b"._estimators.embedding", b"._long_gone")
    write_members(path, content | {"schema.json": schema})
    assert isinstance(sv.load_model(path), sv.TemporalEmbedding)


@pytest.mark.parametrize("name", SKLEARN_16)
def test_file_from_sklearn_16_gives_recorded_outputs_after_saving_again(name, path):
    with warnings.catch_warnings():
        if "calibrated" not in name:  # The default model has no part that skops restores.
            warnings.simplefilter("ignore", InconsistentVersionWarning)
        model = sv.load_model(make_sklearn16.DIRECTORY / f"{name}.vnmf")
    reloaded = save_and_load(model, path)
    assert repr(clone(reloaded)) == repr(model)
    actual = make_sklearn16.compute_outputs(name, reloaded)
    assert actual.keys() == SKLEARN_16[name].keys()
    tolerance = 0.03 if "calibrated" in name else 1e-3
    for part, expected in SKLEARN_16[name].items():
        np.testing.assert_allclose(actual[part], expected, atol=tolerance, err_msg=part)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_file_from_sklearn_16_keeps_output_config(version):
    model = sv.load_model(make_sklearn16.DIRECTORY / f"scaler_{version}.vnmf")
    assert isinstance(model.transform(make_sklearn16.X), pd.DataFrame)
