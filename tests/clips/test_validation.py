import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline, make_union

import sklearn_vnmf as sv
from tests.helpers import make_panning_video

VIDEO = make_panning_video((1, 0), 4, (16, 20))
FIELD = np.stack([VIDEO, -VIDEO[::-1]], -1)
STAGES = [
    (sv.FigureCrop(16), VIDEO),
    (sv.OpticalFlowVNMF(), VIDEO),
    (sv.GradientAmplitude(), VIDEO),
    (sv.SpatialDerivatives(), FIELD),
    (sv.OrientationHistogram(), FIELD),
    (sv.VNMFPatterns(3, 5, response="sparse"), FIELD),
    (sv.VNMFPatterns(3, 5, response="refined", solver="mu", max_iter=3), FIELD),
    (sv.PatchPatterns(pattern_size=3, n_patches=50), FIELD),
    (sv.ComplexCellPooling(), FIELD),
    *(
        (stage_class(), VIDEO[0])
        for stage_class in (sv.SNNLDS, sv.SparseNMF, sv.TemporalPooling, sv.TemporalEmbedding)
    ),
]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
parametrize_stages = pytest.mark.parametrize(
    ("stage", "valid_clip"), STAGES, ids=lambda x: type(x).__name__
)


@parametrize_stages
def test_validation_errors_name_the_clip(stage, valid_clip, tmp_path):
    fitted = clone(stage).fit([valid_clip])
    (tmp_path / "text.mp4").write_text("no video")
    invalid_clips = {
        "NaN": valid_clip * np.nan,
        "infinity": np.full(valid_clip.shape, np.inf),
        "no frames": valid_clip[:0],
        "needs": valid_clip[..., None, None, None],
        "real numbers": valid_clip * 1j,
        "differ in size": [valid_clip[0], valid_clip[0, 1:]],
    }
    for pattern, clip in invalid_clips.items():
        for call in clone(stage).fit, fitted.transform:
            with pytest.raises(ValueError, match=f"clip 1.*{pattern}"):
                call([valid_clip, clip])
    with pytest.raises(FileNotFoundError, match=r"missing\.mp4"):
        fitted.transform([tmp_path / "missing.mp4"])
    with pytest.raises(ValueError, match=r"text\.mp4"):
        fitted.transform([tmp_path / "text.mp4"])


@parametrize_stages
def test_stage_output_is_finite_for_degenerate_clips(stage, valid_clip):
    partly_zero = valid_clip.copy()
    partly_zero[..., 0] = 0
    degenerate_clips = [
        0 * valid_clip,
        partly_zero,
        valid_clip[:1],
        1e-8 * valid_clip,
        1e8 * valid_clip,
    ]
    if valid_clip.ndim > 2:
        degenerate_clips += [valid_clip[:, :8, :8], np.concatenate([valid_clip[:, :10]] * 10, 2)]
    for train in degenerate_clips:
        fitted = clone(stage).fit([train, valid_clip[:2] * 0])
        for cell in fitted.transform([clip.astype(np.float32) for clip in degenerate_clips])[:, 0]:
            assert np.isfinite(np.asarray(cell)).all()


def test_stages_reject_wrong_channels_and_unwrapped_clips():
    with pytest.raises(ValueError, match=r"clip 0 has shape .* RGB"):
        sv.FigureCrop().fit([FIELD])
    with pytest.raises(ValueError, match="clip 0 has 1 channels, but the training data has 2"):
        sv.VNMFPatterns(2, 3).fit([FIELD]).transform([VIDEO])
    with pytest.raises(ValueError, match="signs='strict'"):
        sv.VNMFPatterns(2, 3).fit([-VIDEO])
    for single_clip in VIDEO, "clip.mp4", sv.Clip(VIDEO):
        with pytest.raises(ValueError, match="in a list"):
            sv.FigureCrop().fit(single_clip)


def test_pipeline_accepts_degenerate_clips_and_singleton_class():
    clips = [
        VIDEO,
        0 * VIDEO,
        VIDEO[:1],
        VIDEO[:, :8, :8],
        np.tile(VIDEO[:, :10], 10),
        1e8 * VIDEO,
        1e-8 * VIDEO,
    ]
    model = sv.make_two_stream(random_state=0).fit(clips, list("abbbccc"))
    assert np.isfinite(model.decision_function(clips)).all()
    black = sv.make_two_stream().fit([0 * VIDEO] * 2, [0, 1])
    assert np.isfinite(black.decision_function(clips)).all()


def test_joined_clip_rejects_mismatched_shapes():
    union = make_union(sv.FigureCrop(8), sv.FigureCrop(12))
    with pytest.raises(ValueError, match="equal except for the last axis"):
        make_pipeline(union, sv.ComplexCellPooling()).fit([VIDEO])


def test_clip_inherits_arguments_of_source_clip():
    first = sv.Clip(VIDEO, start=1, fps=5)
    second = sv.Clip(first, region=(2, 0, 8, 8))
    np.testing.assert_array_equal(second, VIDEO[1:, :8, 2:10])
    assert second.times.tolist() == [0, 0.2, 0.4]
    assert sv.Clip(first.map(np.abs)).fps == pytest.approx(5)
    for arguments in {"stop": 2}, {"region": (0, 0, 4, 4)}:
        with pytest.raises(ValueError, match="already"):
            sv.Clip(second, **arguments)


def test_nan_outside_region_is_ignored():
    masked = VIDEO.copy()
    masked[:, :, 12:] = np.nan
    clips = [sv.Clip(video, region=(0, 0, 12, 16)) for video in (VIDEO, masked)]
    np.testing.assert_array_equal(*sv.FigureCrop(16).fit_transform(clips)[:, 0])


def test_stages_reject_iterators_and_views():
    for X in iter([VIDEO]), {"a": VIDEO}.values():
        with pytest.raises(ValueError, match="pass a list"):
            sv.FigureCrop().fit(X)


def test_with_frames_does_not_crop_region_twice():
    clip = sv.Clip(VIDEO, boxes=(6, 4, 3, 3), region=(4, 2, 10, 8))
    frames = VIDEO[:, 2:10, 4:14]
    np.testing.assert_array_equal(clip.with_frames(frames), frames)
