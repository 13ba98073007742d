from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops

from sklearn_vnmf.datasets import make_recordings

BODY_LENGTH = 0.22 * 96


@pytest.fixture(scope="module")
def solitary_dataset():
    return make_recordings(2, view="top", seconds=25, noise=0, return_tracks=True)


@pytest.fixture(scope="module")
def paired_dataset():
    return make_recordings(4, view="top", paired=True, seconds=30, return_tracks=True)


def select_bout_frames(timeline, label, times):
    """Return the mask of the frames in bouts of ``label``, without their transitions."""
    mask = np.zeros(len(times), bool)
    for bout in timeline:
        if bout.label == label:
            mask |= (times > bout.start + 0.45) & (times < bout.end - 0.25)
    return mask


def test_tracks_match_rendered_silhouette(solitary_dataset):
    (clip, _), _, _, (tracks, _) = solitary_dataset
    for index in range(0, len(tracks), 5):
        mask = ndimage.binary_opening(clip.source[index] < 100, np.ones((2, 2)))
        (region,) = regionprops(mask.astype(int))
        position, length = tracks.positions[index, 0] @ [1, 1j], tracks.lengths[index, 0]
        points = (region.coords @ [1j, 1] - position) / length
        points *= np.exp(-1j * np.radians(tracks.headings[index, 0]))
        assert abs(points.mean()) < 0.08
        assert np.ptp(points.real) == pytest.approx(1, abs=0.2)
        if length > 2 * tracks.widths[index, 0]:
            assert np.sum(points.real > 0.25) < np.sum(points.real < -0.15)


def test_solitary_motion_matches_timeline(solitary_dataset):
    recordings, timelines, _, all_tracks = solitary_dataset
    for clip, timeline, tracks in zip(recordings, timelines, all_tracks, strict=True):
        speeds = np.abs(np.gradient(tracks.positions[:, 0] @ [1, 1j], tracks.times)) / BODY_LENGTH
        turn_rates = np.gradient(np.unwrap(tracks.headings[:, 0], period=360), tracks.times)
        is_changing = np.gradient(clip.source.astype(int), axis=0).any((1, 2))
        run, turn, groom, rear = (
            select_bout_frames(timeline, label, tracks.times)
            for label in ("run", "turn", "groom", "rear")
        )
        assert speeds[run].mean() > 0.8
        assert speeds[turn | groom | rear].max() < 0.05
        assert np.abs(turn_rates[turn]).min() > 120
        assert is_changing[groom].all()
        assert tracks.lengths[rear].max() < 0.75 * tracks.lengths[run].min()
        assert (clip.source[:8] == clip.source[0]).all()


def test_social_bouts_depend_on_partner(paired_dataset):
    _, timelines, _, all_tracks = paired_dataset
    distances, bearings = {"follow": [], "sniff": []}, []
    for index, (timeline, tracks) in enumerate(zip(timelines, all_tracks, strict=True)):
        subject_index = index % 2
        points = tracks.positions @ [1, 1j] / BODY_LENGTH
        offsets = points[:, 1 - subject_index] - points[:, subject_index]
        offsets *= np.exp(-1j * np.radians(tracks.headings[:, subject_index]))
        assert np.abs(offsets).min() > 0.25
        for label, values in distances.items():
            mask = select_bout_frames(timeline, label, tracks.times)
            values.extend(np.abs(offsets[mask]))
            bearings.extend(np.angle(offsets[mask], deg=True))
        for bout in timeline:
            if bout.label == "follow":
                assert bout._replace(label="run") in timelines[index ^ 1]
    assert max(distances["sniff"]) < 1 < np.median(distances["follow"]) < 1.6
    assert np.median(np.abs(bearings)) < 30


def test_pair_shares_video_and_group(paired_dataset):
    recordings, _, groups, tracks = paired_dataset
    assert groups.tolist() == [0, 0, 1, 1]
    assert [clip.subject for clip in recordings] == ["mouse1", "mouse2"] * 2
    assert recordings[0].source is recordings[1].source
    assert recordings[1].tracks is tracks[0]
    assert tracks[0].lengths[0].max() > 1.05 * tracks[0].lengths[0].min()


@pytest.mark.parametrize("seed", range(6))
def test_timelines_are_disjoint_and_animals_stay_in_frame(seed):
    _, timelines, _, (tracks, _) = make_recordings(
        2,
        view="top",
        paired=True,
        pauses=seed % 2 == 0,
        frame_shape=(12, 8),
        fps=2,
        return_tracks=True,
        random_state=seed,
    )
    assert ((tracks.positions > 0) & (tracks.positions < [7, 11])).all()
    for timeline in timelines:
        assert all(0 <= bout.start < bout.end <= 40 for bout in timeline)
        assert all(first.end <= second.start for first, second in pairwise(timeline))


def test_seed_determines_recording_and_fps_only_its_sampling():
    def simulate_recording(**parameters):
        (clip,), _, _, (tracks,) = make_recordings(
            1, view="top", actions=["run"], seconds=5, return_tracks=True, **parameters
        )
        return clip.source, tracks.positions

    video, positions = simulate_recording()
    np.testing.assert_array_equal(simulate_recording()[0], video)
    np.testing.assert_allclose(simulate_recording(fps=5)[1], positions[::2])
    assert not np.allclose(simulate_recording(random_state=1)[1], positions)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"view": "front"}, "view must be"),
        ({"paired": True}, "require view='top'"),
        ({"return_tracks": True}, "require view='top'"),
        ({"view": "top", "paired": True, "n_subjects": 3}, "even n_subjects, got 3"),
        ({"view": "top", "actions": ["sniff"]}, "actions must be"),
    ],
)
def test_invalid_parameters_are_rejected(parameters, message):
    with pytest.raises(ValueError, match=message):
        make_recordings(**parameters)
