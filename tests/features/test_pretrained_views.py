"""The ``view`` of PretrainedFeatures, with the pixel baseline, which does not require torch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sklearn_vnmf as sv
from sklearn_vnmf.clips.mirrored import MirroredClip
from sklearn_vnmf.persistence.migrations import migrate_state


@pytest.fixture
def video(rng):
    return rng.integers(0, 256, (16, 40, 60, 3), np.uint8)


def crop_clip(source, stage=None, **options):
    clip = sv.Clip(source, boxes=(8, 10, 12, 12), fps=20, **options)
    return (stage or sv.FigureCrop(16, align=False)).fit_transform([clip])[0, 0]


def encode_clip(clip, view="crop", **options):
    return np.asarray(sv.PretrainedFeatures(view=view, **options).fit_transform([clip])[0, 0])


@pytest.mark.parametrize(
    "stage",
    [sv.FigureCrop(16, fps=10, align=False), sv.FigureCrop(16, fps=10, align=True)],
    ids=["upright", "aligned"],
)
def test_frame_view_encodes_uncropped_frames_at_the_same_times(stage, video):
    crops = crop_clip(video, stage)
    assert len(crops) == 8
    assert_allclose(encode_clip(crops, "frame"), encode_clip(video[crops.frame_numbers]))


def test_both_views_are_concatenated_and_cached_separately(video, tmp_path):
    crops = crop_clip(video)
    crop, frame, both = (encode_clip(crops, v, memory=tmp_path) for v in ("crop", "frame", "both"))
    assert not np.allclose(crop, frame, atol=1e-3)
    assert_allclose(both, np.hstack([crop, frame]), rtol=1e-6)


def test_frame_view_excludes_pixels_outside_region(video):
    crops = crop_clip(video, region=(0, 0, 30, 40))
    assert_allclose(encode_clip(crops, "frame"), encode_clip(video[:, :, :30]))


def test_frame_view_includes_stages_before_crop(video):
    mask = (np.arange(60) < 30)[:, None]
    masked = sv.Clip(video, boxes=(8, 10, 12, 12)).map(lambda frames: frames * mask / 255)
    crops = sv.FigureCrop(16, align=False).transform([masked])[0, 0]
    assert_allclose(encode_clip(crops, "frame"), encode_clip(video * np.uint8(mask)), atol=1e-3)


def test_frame_view_of_mirrored_crop_is_mirrored(video):
    mirrored = MirroredClip(crop_clip(video))
    assert_allclose(encode_clip(mirrored, "frame"), encode_clip(video[:, :, ::-1]), atol=1e-3)


def test_saved_stage_without_view_keeps_crop():
    assert migrate_state("PretrainedFeatures", {"model": None})["view"] == "crop"
