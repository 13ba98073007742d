import fnmatch
import hashlib
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

import sklearn_vnmf as sv
from sklearn_vnmf._cli.main import main
from sklearn_vnmf.features import network_encoder, network_files
from tests.test_estimator_checks import assert_all_checks_pass

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors_torch = pytest.importorskip("safetensors.torch")
TINY_CONFIG = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION_CONFIG = {**TINY_CONFIG, "intermediate_size": 16, "image_size": 32, "patch_size": 16}
MIT_CONFIG = {
    f"mit_{name}": value for name, value in (TINY_CONFIG | {"intermediate_size": 16}).items()
}
ARCHITECTURES = {
    "dinov2": (
        lambda: transformers.Dinov2Config(image_size=32, patch_size=16, **TINY_CONFIG),
        "Bit",
    ),
    "resnet": (
        lambda: transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1]),
        "Bit",
    ),
    "videomae": (lambda: transformers.VideoMAEConfig(num_frames=4, **VISION_CONFIG), "VideoMAE"),
    "xclip": (
        lambda: transformers.XCLIPConfig(
            text_config={**TINY_CONFIG, "intermediate_size": 16},
            vision_config={**VISION_CONFIG, **MIT_CONFIG, "num_frames": 4},
            projection_dim=16,
            prompt_layers=1,
        ),
        "VideoMAE",
    ),
}
MEAN, DEVIATION = [0.3, 0.4, 0.5], [0.2, 0.3, 0.4]


def write_network(directory, architecture, seed=0, config=None):
    torch.manual_seed(seed)
    make_config, processor = ARCHITECTURES[architecture]
    transformers.AutoModel.from_config(config or make_config()).save_pretrained(directory)
    settings = {
        "image_processor_type": f"{processor}ImageProcessor",
        "size": {"shortest_edge": 32},
        "crop_size": {"height": 32, "width": 32},
        "image_mean": MEAN,
        "image_std": DEVIATION,
    }
    (directory / "preprocessor_config.json").write_text(json.dumps(settings))
    return directory


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return write_network(tmp_path_factory.mktemp("network"), "xclip")


def normalize_rows(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def test_features_match_network_with_its_own_preprocessing(network, rng):
    video = rng.integers(0, 256, (4, 32, 32, 3), np.uint8)
    pixels = torch.tensor((video / 255 - MEAN) / DEVIATION).float().permute(0, 3, 1, 2)
    with torch.inference_mode():
        model = transformers.AutoModel.from_pretrained(network).eval()
        expected = model.get_video_features(pixels[None]).pooler_output.numpy()
    actual = sv.PretrainedFeatures(network).fit_transform([video])[0, 0]
    assert_allclose(
        normalize_rows(actual[:, 16:]), np.repeat(normalize_rows(expected), 4, 0), atol=1e-4
    )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture_uses_colour_and_respects_fps(architecture, tmp_path, rng):
    directory = write_network(tmp_path, architecture)
    video = rng.integers(0, 256, (50, 20, 40, 3), np.uint8)
    cells = sv.PretrainedFeatures(directory).fit_transform([video, video[..., ::-1], video[:1]])[
        :, 0
    ]
    assert len(cells[0]) == (4 if architecture in ("xclip", "videomae") else 8)
    assert len(cells[2]) == 1
    assert not np.allclose(cells[0], cells[1], atol=1e-4)
    resampled = sv.PretrainedFeatures(directory, fps=6).fit_transform([video])[0, 0]
    assert_allclose(np.diff(resampled.seconds()), 1 / 6, atol=0.04)


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks_pass_with_network(tmp_path):
    assert_all_checks_pass(
        sv.PretrainedFeatures(str(write_network(tmp_path, "resnet")), n_frames=1)
    )


def test_pipeline_with_network_is_cached_explained_and_saved(
    network, actions, tmp_path, monkeypatch
):
    clips, y, groups = actions
    sv.PretrainedFeatures(network).fit(clips[:1])  # Loading runs the network on probe frames.
    calls, encode = [], network_encoder.NetworkEncoder.__call__
    monkeypatch.setattr(
        network_encoder.NetworkEncoder, "__call__", lambda *a: calls.append(1) or encode(*a)
    )
    model = sv.make_two_stream(network=network, memory=tmp_path / "cache", random_state=0)
    assert (
        cross_val_score(model, clips[:9], y[:9], groups=groups[:9], cv=LeaveOneGroupOut()).mean()
        > 0.6
    )
    assert len(calls) == 2 * 9  # Two views of each clip.
    rows = model.fit(clips[:9], y[:9])[:-1].transform(clips[9:])
    _, axes, weight = model["time"].network_
    assert_allclose(np.sum(rows[:, -axes.shape[1] :] ** 2, 1), weight, atol=1e-4)
    assert sv.explain(model, clips[9]).patterns["network"].any()
    assert [s.label for s in sv.label_timeline(model, clips[10])] == list(
        model.predict(clips[10:11])
    )
    sv.save_model(model, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as file:
        manifest = b"".join(file.read(name) for name in file.namelist() if name.endswith("json"))
    assert model["streams"]["network"].revision_.encode() in manifest
    assert_allclose(sv.load_model(tmp_path / "model")[:-1].transform(clips[9:]), rows, atol=1e-5)


def test_transform_rejects_weights_changed_after_fit(tmp_path, rng):
    video = rng.random((2, 8, 8))
    stage = sv.PretrainedFeatures(write_network(tmp_path, "resnet")).fit([video])
    write_network(tmp_path, "resnet", seed=1)
    with pytest.raises(ValueError, match=r"has revision .*, expected"):
        stage.transform([video])


def test_custom_code_and_pickled_weights_are_rejected(tmp_path, rng):
    video, directory = rng.random((2, 8, 8)), write_network(tmp_path, "resnet")
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (directory / "config.json").write_text(
        json.dumps({"model_type": "custom", "auto_map": classes})
    )
    with pytest.raises(ValueError, match=r"(?s)not a usable.*custom code"):
        sv.PretrainedFeatures(directory).fit_transform([video])
    assert not (tmp_path / "ran").exists()
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    with pytest.raises(ValueError, match="no safetensors"):
        sv.PretrainedFeatures(directory).fit([video])


def test_load_model_reports_missing_network_without_downloading(tmp_path, monkeypatch, capsys):
    import huggingface_hub

    requests, is_cached = [], [True]

    def download_snapshot(name, revision, local_files_only, **options):
        requests.append((revision, local_files_only))
        if local_files_only and not is_cached[0]:
            raise FileNotFoundError("not cached")
        return str(tmp_path / "abc123")

    write_network(tmp_path / "abc123", "resnet")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download_snapshot)
    sv.save_model(sv.PretrainedFeatures("lab/net").fit([np.ones((1, 8, 8))]), tmp_path / "model")
    network_files._fetch_snapshot.cache_clear()
    is_cached[0] = False
    requests.clear()
    with pytest.warns(UserWarning, match="lab/net.*abc123.*download=True"):
        sv.load_model(tmp_path / "model")
    assert main(["predict", str(tmp_path / "model"), "a.mp4"]) == 1
    assert "--download" in capsys.readouterr().err
    assert set(requests) == {("abc123", True)}
    sv.load_model(tmp_path / "model", download=True)
    assert requests[-1] == ("abc123", False)


def test_torch_is_optional_and_import_error_names_extra():
    program = """
import sys
import numpy as np, sklearn_vnmf as sv
sv.make_two_stream()
assert not {"torch", "transformers", "huggingface_hub"} & set(sys.modules)
sys.modules["transformers"] = None
sv.PretrainedFeatures("lab/net").fit([np.ones((1, 8, 8))])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install ".[pretrained]"' in result.stderr.splitlines()[-1]


@pytest.fixture
def video(rng):
    return rng.integers(0, 256, (2, 32, 32, 3), np.uint8)


def encode_video(directory, video):
    return np.asarray(sv.PretrainedFeatures(directory).fit_transform([video])[0, 0])


def write_processor_config(directory, image_mean):
    settings = json.loads((directory / "preprocessor_config.json").read_text())
    nested = {"image_processor": settings | {"image_mean": image_mean}}
    (directory / "processor_config.json").write_text(json.dumps(nested))


def edit_weights(directory, key_part, edit):
    """Replace each tensor whose key contains ``key_part`` by ``edit(tensor)``; None deletes it."""
    path = directory / "model.safetensors"
    tensors = safetensors_torch.load(path.read_bytes())
    assert any(key_part in key for key in tensors)
    edited = {key: edit(tensor) if key_part in key else tensor for key, tensor in tensors.items()}
    path.unlink()  # A loaded network may still map the old file.
    retained = {key: tensor for key, tensor in edited.items() if tensor is not None}
    safetensors_torch.save_file(retained, path, {"format": "pt"})


@pytest.mark.parametrize("exists_at_fit", [False, True])
def test_revision_covers_processor_config(exists_at_fit, tmp_path, video):
    write_network(tmp_path, "resnet")
    if exists_at_fit:
        write_processor_config(tmp_path, MEAN)
    stage = sv.PretrainedFeatures(tmp_path)
    features = stage.fit_transform([video])[0, 0]
    write_processor_config(tmp_path, [0.9, 0.1, 0.9])
    with pytest.raises(ValueError, match=f"expected {stage.revision_}"):
        stage.transform([video])
    assert not np.allclose(encode_video(tmp_path, video), features, atol=1e-3)


def test_processor_config_is_downloaded(tmp_path, video, monkeypatch):
    remote = write_network(tmp_path / "remote", "resnet")
    write_processor_config(remote, MEAN)
    (remote / "preprocessor_config.json").unlink()
    snapshot = tmp_path / "abc123"
    snapshot.mkdir()

    def download_snapshot(name, allow_patterns, **options):
        for path in remote.iterdir():
            if any(fnmatch.fnmatch(path.name, pattern) for pattern in allow_patterns):
                path.copy_into(snapshot)
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download_snapshot)
    assert_allclose(encode_video("lab/nested-processor", video), encode_video(remote, video))


@pytest.mark.parametrize("has_processor_config", [False, True])
def test_revision_from_version_0_2_is_accepted(has_processor_config, tmp_path, video):
    directory = write_network(tmp_path / "network", "resnet")
    if has_processor_config:
        write_processor_config(directory, [0.9, 0.1, 0.9])
    stage = sv.PretrainedFeatures(directory)
    expected = stage.fit_transform([video])[0, 0]
    names = "config.json", "model.safetensors", "preprocessor_config.json"
    hashes = [hashlib.sha256((directory / name).read_bytes()).hexdigest() for name in names]
    stage.revision_ = hashlib.sha256("".join(hashes).encode()).hexdigest()[:40]
    sv.save_model(stage, tmp_path / "model")
    loaded = sv.load_model(tmp_path / "model")
    assert_allclose(loaded.transform([video])[0, 0], expected)
    edit_weights(directory, "embedder.convolution", torch.neg)
    with pytest.raises(ValueError, match="has revision"):
        loaded.transform([video])


def test_vit_mae_is_rejected_unless_masking_is_disabled(tmp_path, video):
    for name, mask_ratio in ("masked", 0.75), ("unmasked", 0.0):
        config = transformers.ViTMAEConfig(
            mask_ratio=mask_ratio, **VISION_CONFIG | {"patch_size": 4}
        )
        write_network(tmp_path / name, "dinov2", config=config)
    with pytest.raises(ValueError, match=r"not deterministic.*mask_ratio"):
        sv.PretrainedFeatures(tmp_path / "masked").fit([video])
    first, second = (encode_video(tmp_path / "unmasked", video) for _ in range(2))
    assert_allclose(first, second, atol=1e-5)


@pytest.mark.parametrize("edit", [lambda tensor: None, lambda tensor: tensor[..., :1].clone()])
@pytest.mark.parametrize(
    ("architecture", "key"),
    [("dinov2", "cls_token"), ("resnet", "running_var"), ("xclip", "mit.position_embedding")],
)
def test_missing_or_misshapen_weights_are_rejected(architecture, key, edit, tmp_path, video):
    edit_weights(write_network(tmp_path, architecture), key, edit)
    with pytest.raises(ValueError, match=f"initialized randomly.*{key}"):
        sv.PretrainedFeatures(tmp_path).fit([video])


def test_missing_unused_weights_are_accepted(tmp_path, video):
    write_network(tmp_path, "dinov2", config=transformers.ViTConfig(**VISION_CONFIG))
    expected = encode_video(tmp_path, video)
    edit_weights(tmp_path, "pooler", lambda tensor: None)
    assert_allclose(encode_video(tmp_path, video), expected)


def test_text_model_is_rejected(tmp_path, video):
    config = transformers.BertConfig(vocab_size=8, intermediate_size=16, **TINY_CONFIG)
    write_network(tmp_path, "dinov2", config=config)
    with pytest.raises(ValueError, match="not a usable image or video encoder"):
        sv.PretrainedFeatures(tmp_path).fit([video])
