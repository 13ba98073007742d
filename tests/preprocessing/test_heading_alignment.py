"""Both crops on top views, and the isolation of subjects with boxes or tracks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sklearn_vnmf as sv
from sklearn_vnmf.clips.rotated import RotatedClip, rotate_upright
from sklearn_vnmf.datasets import make_recordings
from sklearn_vnmf.model_selection.cross_fitting import CrossFitter
from sklearn_vnmf.tracking.subject_tracker import SubjectTracker
from sklearn_vnmf.tracking.view_detection import View, detect_view, measure_travel
from tests.helpers import make_texture


def rotate_clip(clip):
    return sv.Clip(np.rot90(np.asarray(clip), axes=(1, 2)), fps=10)


@pytest.fixture(scope="module")
def animal():
    """A running animal, and its true tracks."""
    options = {"actions": ["run"], "pauses": False, "frame_shape": (80, 80)}
    (clip,), _, _, (tracks,) = make_recordings(
        1, view="top", seconds=20, return_tracks=True, **options
    )
    return clip, tracks


@pytest.mark.slow
def test_animal_is_followed_and_aligned(animal):
    clip, tracks = animal
    crop = sv.ArenaCrop(32)
    cropped = crop.fit_transform([clip])[0, 0]
    length = np.median(tracks.lengths)
    assert crop.align_
    assert 80 * crop.body_length_ == pytest.approx(length, rel=0.2)
    centres = cropped.track[:, :2] + cropped.track[:, 2:] / 2 - 0.5
    assert np.median(np.hypot(*(centres - tracks.positions[:, 0]).T)) < 0.15 * length
    errors = (cropped.description.angles - 90 - tracks.headings[:, 0] + 180) % 360 - 180
    assert np.mean(np.abs(errors) < 20) > 0.9
    rotated = crop.transform([rotate_clip(clip)])[0, 0]
    assert np.abs(np.asarray(rotated) - np.asarray(cropped)).mean() < 0.01
    np.testing.assert_allclose(cropped.in_color()[:3][..., 1], cropped[:3], atol=0.02)
    posture = sv.Posture().fit([cropped])
    assert posture.transform([cropped]).shape == (1, posture.n_features_out_) == (1, 1)


def test_missing_columns_of_tracks_are_measured(animal):
    clip, tracks = animal
    positions = tracks.positions.copy()
    positions[50:60] = np.nan
    centroids = replace(tracks, positions=positions, headings=None, lengths=None, widths=None)
    crop = sv.ArenaCrop(16, align=False)
    description = crop.fit_transform([sv.Clip(clip, stop=100, tracks=centroids)])[0, 0].description
    assert crop.n_subjects_ == [1]
    assert description.angles is None
    assert np.flatnonzero(np.isnan(description.subject_count)).tolist() == list(range(50, 60))
    np.testing.assert_array_equal(description.poses[:, :, :2], positions[:100])
    assert (
        np.nanmedian(np.cos(np.radians(description.poses[:, :, 2] - tracks.headings[:100]))) > 0.9
    )


def test_window_follows_body_inside_fixed_box(animal):
    clip, tracks = animal
    boxed = sv.Clip(clip, stop=100, boxes=(0, 0, 80, 80))
    track = sv.ArenaCrop(16, align=True).fit_transform([boxed])[0, 0].track
    centres = track[:, :2] + track[:, 2:] / 2 - 0.5
    assert np.median(np.abs(centres - tracks.positions[:100, 0])) < 2


def test_window_follows_tracked_body_of_any_size(animal):
    clip, tracks = animal
    large = replace(tracks, lengths=np.full_like(tracks.lengths, 40))
    assert sv.ArenaCrop().fit([sv.Clip(clip, stop=10, tracks=large)]).window_ == 1.7 * 40 / 80


def test_subject_without_position_is_unobserved_and_one_outside_is_refused(animal):
    clip, tracks = animal
    crop = sv.ArenaCrop(16, align=True).fit([sv.Clip(clip, stop=20, tracks=tracks)])
    absent, outside = (replace(tracks, positions=tracks.positions + x) for x in (np.nan, 500))
    cropped = crop.transform([sv.Clip(clip, stop=20, tracks=absent)])[0, 0]
    assert np.isnan(cropped.description.subject_count).all()
    assert np.isfinite(cropped).all()
    with pytest.raises(ValueError, match="outside its frame"):
        crop.transform([sv.Clip(clip, stop=20, tracks=outside)])


@pytest.mark.parametrize("height", [14, 50])
def test_boxes_isolate_subject_of_any_size(height):
    video = np.tile(np.uint8(60 + 40 * make_texture((60, 80))), (40, 1, 1))
    width = height // 2
    videos = video, video.copy()
    for t in range(40):
        video[t, 5 + t % 7 : 10 + t % 7, 10 : 10 + width] = 220
        videos[1][t] = video[t]
        videos[1][t, 6 + t % 5 * 3 : 8 + t % 5 * 3, 18 + width : 24 + width] = 10
    clips = [sv.Clip(frames, fps=10, boxes=(10, 5, width, height)) for frames in videos]
    crop = sv.ArenaCrop(32, window="auto" if height == 50 else 0.6)
    alone, accompanied = crop.fit_transform(clips)[:, 0]
    assert np.ptp(np.asarray(accompanied), axis=0).max() > 0.3
    if height == 50:
        np.testing.assert_allclose(accompanied.track[0], (7.5, 0, 30, 60), atol=1e-6)
        np.testing.assert_allclose(accompanied, alone, atol=0.02)
    else:  # The neighbour is inside the window.
        assert np.ptp(np.asarray(accompanied)[:, :, -8:], axis=0).max() < 0.02


@pytest.mark.parametrize(
    ("turn_rate", "heading_offset", "size_change", "speed", "expected"),
    [
        (20, 0, 0, 1, View.TOP),
        (0, 0, 0, 1, View.SIDE),
        (0, 90, 0, 1, View.OTHER),
        (20, 0, 2, 1, View.OTHER),
        (20, 0, 0, 0.1, View.OTHER),
    ],
)
def test_detect_view(turn_rate, heading_offset, size_change, speed, expected):
    seconds = np.arange(200) / 10
    directions = turn_rate * seconds
    path = np.cumsum(speed * np.exp(1j * np.radians(directions)))
    sizes = np.exp(size_change * np.sin(seconds))[:, None] * (10, 4)
    poses = np.column_stack([path.real, path.imag, directions + heading_offset, sizes])[:, None]
    assert detect_view([measure_travel(poses, seconds, np.ones(200, bool))]) is expected
    poses[..., 4] = np.nan  # Pose estimators give no widths.
    assert detect_view([measure_travel(poses, seconds, np.ones(200, bool))]) is expected


def make_gliding_clips(headings):
    """Return clips of an ellipse that moves along its heading, each at a random position."""
    y, x = np.indices((160, 160))
    starts, clips = np.random.default_rng(0).uniform(18, 142, (len(headings), 2)), []
    for start, heading in zip(starts, headings, strict=True):
        direction = np.exp(1j * np.radians(heading))
        points = (x + 1j * y - start @ (1, 1j)) / direction - np.arange(-3, 3)[:, None, None]
        frames = 1 - np.clip(4 - 3 * np.hypot(points.real / 8, points.imag / 3), 0, 0.8)
        clips.append(sv.Clip(np.float32(frames), fps=10))
    return clips


HEADINGS = 10 + 30 * np.arange(12)


def test_figure_crop_aligns_top_views():
    clips = make_gliding_clips(HEADINGS)
    crop = sv.FigureCrop(24)
    assert crop.transform(clips[:1])[0, 0].description.angles is None
    crops = crop.fit_transform(clips)[:, 0]
    assert crop.align_
    assert sv.FigureCrop(24).fit(clips).align_
    angles = np.array([cropped.description.angles[0] for cropped in crops])
    assert np.abs((angles - 90 - HEADINGS + 180) % 360 - 180).max() < 10
    np.testing.assert_array_equal(crop.transform(clips[:1])[0, 0], crops[0])


@pytest.mark.parametrize("headings", [[90, 270] * 6, [0, 90, 180, 270] * 3])
def test_figure_crop_keeps_directions_that_define_classes(headings):
    clips = make_gliding_clips(headings)
    crops = sv.FigureCrop(24).fit_transform(clips, headings)[:, 0]
    np.testing.assert_array_equal(crops[0], sv.FigureCrop(24, align=False).transform(clips)[0, 0])


def test_figure_crop_takes_heading_from_tracks(animal):
    clip, tracks = animal
    cropped = sv.FigureCrop(16, align=True).transform([sv.Clip(clip, 20, 50, tracks=tracks)])[0, 0]
    errors = (cropped.description.angles - 90 - tracks.headings[20:50, 0] + 180) % 360 - 180
    assert np.median(np.abs(errors)) < 5


def test_folds_track_each_clip_once(monkeypatch):
    clips, y = make_gliding_clips(HEADINGS), np.arange(12) % 2
    calls, track_and_crop = [], SubjectTracker.track_and_crop

    def count_calls(*arguments):
        calls.append(arguments)
        return track_and_crop(*arguments)

    monkeypatch.setattr(SubjectTracker, "track_and_crop", count_calls)
    steps = sv.FigureCrop(16), sv.ComplexCellPooling(2), sv.TemporalPooling(), SVC()
    model = make_pipeline(*steps)
    fitter = CrossFitter(model, clips, y)
    folds = [(np.arange(6), np.arange(6, 12))]
    assert fitter.fit_folds(folds, lambda fold: fold.model[0].align_) == [False]
    assert fitter.fit_all(model)[0].align_
    assert len(calls) == 12


def test_flow_of_rotated_crop_is_in_its_frame():
    scene = make_texture((48, 80))
    frames = np.array([ndimage.shift(scene, (0, t), order=1, mode="wrap") for t in range(4)])
    boxes = [(20 + t, 10, 28, 28) for t in range(4)]
    cropped = sv.FigureCrop(28, margin=0).transform([sv.Clip(frames, boxes=boxes)])[0, 0]
    rotated = RotatedClip(cropped, np.zeros(4))  # Right becomes up.
    flow = np.asarray(sv.OpticalFlowVNMF().fit_transform([rotated])[0, 0])
    np.testing.assert_allclose(np.median(flow, (0, 1, 2)), (0, -1), atol=0.15)
    np.testing.assert_allclose(rotate_upright(np.asarray(rotated), rotated), cropped, atol=1e-5)
