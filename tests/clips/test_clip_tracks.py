"""``Clip(tracks=, subject=)``."""

from dataclasses import replace

import numpy as np
import pytest

from sklearn_vnmf import Clip, FigureCrop
from sklearn_vnmf.clips.mirrored import MirroredClip
from sklearn_vnmf.clips.tracks import Tracks

FRAMES = np.random.default_rng(0).random((20, 40, 60), np.float32)


def make_tracks(frame_count=20):
    frames = np.arange(frame_count)
    positions = np.full((frame_count, 2, 2), [[10.0, 10], [20, 30]])
    positions[..., 0] += frames[:, None]
    headings, lengths = np.full((frame_count, 2), 30), np.full((frame_count, 2), 10)
    return Tracks(frames, frames / 10, ("a", "b"), positions, headings, lengths)


def test_frame_tracks_follow_range_and_derived_clips():
    clip = Clip(Clip(FRAMES, tracks=make_tracks(), subject="b"), 5, 15)
    assert clip.get_frame_tracks().positions[:, 1, 0].tolist() == list(range(25, 35))
    derived = clip.map(np.sqrt).with_frames(FRAMES[:2], rows=[1, 4])
    assert derived.subject == "b"
    assert derived.get_frame_tracks().positions[:, 1, 0].tolist() == [26, 29]


def test_tracks_of_range_are_sufficient():
    tracks = make_tracks().select_frames(slice(5, 15))
    assert len(Clip(FRAMES, 7, 15, tracks=tracks, subject="a").get_frame_tracks()) == 8


def test_recipe_depends_on_tracks_and_subject():
    tracks = make_tracks()
    shifted = replace(tracks, positions=tracks.positions + 1)
    arguments = [(None, None), (tracks, "a"), (tracks, "b"), (shifted, "a"), (make_tracks(), "a")]
    recipes = [Clip(FRAMES, tracks=tracks, subject=name).recipe for tracks, name in arguments]
    assert len(set(recipes)) == 4
    assert recipes[1] == recipes[4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tracks": make_tracks(19), "subject": "a"}, "19 frames.*video has 20"),
        ({"tracks": make_tracks(21), "subject": "a", "stop": 5}, "21 frames.*video has 20"),
        ({"tracks": make_tracks()}, r"subject must be one of \('a', 'b'\)"),
        ({"tracks": make_tracks(), "subject": "c"}, "got 'c'"),
        ({"subject": "a"}, "requires tracks"),
        ({"tracks": "tracks.csv"}, "read_tracks"),
        ({"tracks": make_tracks(), "subject": "a", "boxes": (0, 0, 9, 9)}, "both boxes and"),
    ],
)
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Clip(FRAMES, **arguments)


def test_figure_crop_follows_subject_in_region_and_mirror_image():
    tracks = make_tracks()
    clip = Clip(FRAMES, region=(10, 0, 50, 40), tracks=tracks, subject="b")
    cropped, mirrored = FigureCrop(12).fit_transform([clip, MirroredClip(clip)])[:, 0]
    centres = cropped.track[:, :2] + cropped.track[:, 2:] / 2 - 0.5
    np.testing.assert_allclose(centres, tracks.positions[:, 1], atol=0.01)
    np.testing.assert_allclose(mirrored, cropped[:, :, ::-1], atol=1e-4)
