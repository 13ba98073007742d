import numpy as np
import pytest

from sklearn_vnmf import Clip
from sklearn_vnmf.datasets import make_recordings
from sklearn_vnmf.tracking import subject_tracks
from sklearn_vnmf.tracking.arena_tracker import measure_poses
from sklearn_vnmf.tracking.body_detection import BodyDetector
from sklearn_vnmf.tracking.body_linking import BodyLinker
from sklearn_vnmf.tracking.body_model import Background, BodyModel
from sklearn_vnmf.tracking.scaled_frames import ScaledFrames
from sklearn_vnmf.tracking.subject_tracks import track_arenas, track_subjects
from sklearn_vnmf.tracking.video_tracker import make_tracker

from ..helpers import write_video

FPS, FRAME_COUNT = 10, 200
INDICES = np.arange(FRAME_COUNT)
IS_LATE = (INDICES >= FRAME_COUNT // 2)[:, None, None]


def simulate(n_subjects=1, **options):
    clips, _, _, truths = make_recordings(
        n_subjects,
        view="top",
        paired=n_subjects == 2,
        seconds=FRAME_COUNT / FPS,
        return_tracks=True,
        random_state=0,
        **options,
    )
    return clips[0].source, truths[0]


@pytest.fixture(scope="module")
def runner():
    return simulate(actions=["run"], pauses=False)


@pytest.fixture(scope="module")
def pair():
    return simulate(2, actions=["run", "sniff"], pauses=False)


def track_frames(frames, n_subjects=1, **options):
    return track_subjects(Clip(frames, fps=FPS), n_subjects, **options)


def add_noise(frames, std=2.0):
    noise = std * np.random.default_rng(0).standard_normal(frames.shape, np.float32)
    return np.clip(frames + noise, 0, 255).round().astype(np.uint8)


def assert_tracks_match(tracks, truth, order=slice(None), min_fraction=0.97):
    errors = np.linalg.norm(tracks.positions[:, order] - truth.positions, axis=-1)
    angles = np.abs((tracks.headings[:, order] - truth.headings + 180) % 360 - 180)
    assert np.mean(errors < truth.lengths / 4) >= min_fraction
    assert np.mean(angles < 30) >= min_fraction


def draw_discs(centres, radii, levels, shape=(80, 120)):
    """Render discs at ``centres`` (T, S, 2) on a bright floor."""
    y, x = np.indices(shape)
    frames = np.full((len(centres), *shape), 200.0, np.float32)
    for path, radius, level in zip(centres.swapaxes(0, 1), radii, levels, strict=True):
        distances = np.hypot(x - path[:, :1, None], y - path[:, 1:, None])
        frames += (level - frames) * np.clip(radius + 0.5 - distances, 0, 1)
    return add_noise(frames)


@pytest.mark.parametrize("actions", [None, ["groom"]], ids=["all actions", "no travel"])
def test_track_subjects_measures_pose_and_size(actions):
    frames, truth = simulate(actions=actions)
    tracks = track_frames(frames)
    assert (tracks.subjects, tracks.contacts) == (("track_1",), ())
    assert_tracks_match(tracks, truth)
    assert np.median(tracks.lengths / truth.lengths) == pytest.approx(1, abs=0.2)
    assert np.median(tracks.widths / truth.widths) == pytest.approx(1, abs=0.2)


CHANGES = {
    "inverted": lambda frames: 255 - frames,
    "low contrast": lambda frames: add_noise(0.1 * frames + 100, 1.5),
    "dimmed": lambda frames: add_noise(frames * np.where(IS_LATE, 0.4, 1)),
    "side light": lambda frames: add_noise(frames * np.where(IS_LATE, np.linspace(0.4, 1, 128), 1)),
    "shadow": lambda frames: add_noise(frames * np.where(IS_LATE & (np.arange(128) < 60), 0.6, 1)),
    "uint16": lambda frames: 4 * frames.astype(np.uint16) + 1000,
    "float": lambda frames: frames - 128.0,
    "rgb": lambda frames: np.repeat(frames[..., None], 3, 3),
}


@pytest.mark.parametrize("change", CHANGES)
def test_track_subjects_withstands_changes_of_intensity(runner, change):
    frames, truth = runner
    assert_tracks_match(track_frames(CHANGES[change](frames)), truth, min_fraction=0.93)


@pytest.mark.parametrize(
    "rows",
    [np.maximum(INDICES, 180), np.minimum(INDICES, 20), np.pad(np.r_[:20, 20:0:-1], (5, 755))],
    ids=["at the start", "at the end", "in every sample"],
)
def test_track_subjects_keeps_resting_subject(runner, rows):
    frames, truth = runner
    assert_tracks_match(track_frames(add_noise(frames[rows])), truth.select_frames(rows))


def test_track_subjects_follows_camera_shift(runner):
    frames, truth = runner
    tracks = track_frames(np.where(IS_LATE, np.roll(frames, (2, -3), (1, 2)), frames))
    np.testing.assert_allclose(tracks.positions - IS_LATE * [-3, 2], truth.positions, atol=3)


@pytest.mark.parametrize("brightness", [1, 0], ids=["empty arena", "blackout"])
def test_track_subjects_invents_no_positions(runner, brightness):
    frames, truth = runner
    frames = frames.copy()
    frames[:80] = add_noise(np.broadcast_to(brightness * np.median(frames, 0), frames[:80].shape))
    tracks = track_frames(frames)
    for values in tracks.positions, tracks.headings, tracks.lengths, tracks.widths:
        assert np.isnan(values[:80]).all()
    assert_tracks_match(*(t.select_frames(slice(80, None)) for t in (tracks, truth)))


def test_motionless_subject_is_missing_without_empty_arena(runner):
    frames, truth = runner
    video = add_noise(frames[[0] * 30])
    with pytest.warns(UserWarning, match="track_1 is missing in 100% .* empty_arena="):
        assert np.isnan(track_frames(video).positions).all()
    tracks = track_frames(video, empty_arena=np.median(frames, 0))
    np.testing.assert_allclose(tracks.positions, truth.positions[[0] * 30], atol=1.5)


def test_track_subjects_splits_touching_subjects(pair):
    frames, truth = pair
    tracks = track_frames(frames, 2)
    assert tracks.positions[0, 0, 0] < tracks.positions[0, 1, 0]
    assert_tracks_match(tracks, truth, np.argsort(truth.positions[0, :, 0]))
    distances = np.linalg.norm(np.diff(truth.positions, axis=1)[:, 0], axis=1)
    assert tracks.contacts
    for start, stop, subjects, swap_probability in tracks.contacts:
        assert distances[start:stop].min() < 1.3 * truth.lengths.max()
        assert (subjects, swap_probability < 0.1) == (("track_1", "track_2"), True)


@pytest.mark.parametrize("levels", [(20, 20), (20, 70)], ids=["identical", "distinct"])
def test_swap_probability_reflects_appearance_after_occlusion(levels):
    offsets = np.r_[np.linspace(40, 0, 30), np.zeros(15), np.linspace(0, 40, 30)]
    centres = np.stack([offsets[:, None] * [sign, 0] + [60, 40] for sign in (-1, 1)], 1)
    tracks = track_frames(draw_discs(centres, (7, 7), levels), 2)
    swap_probability = tracks.contacts[-1].swap_probability
    if levels[0] == levels[1]:
        assert swap_probability > 0.2
    else:
        assert swap_probability < 0.1
        np.testing.assert_allclose(tracks.positions[-1], centres[-1], atol=1)


def test_track_subjects_warns_about_subject_count(runner, pair):
    with pytest.warns(UserWarning, match="more than 1 subject .* n_subjects="):
        track_frames(pair[0])
    with pytest.warns(UserWarning, match="track_2 is missing in 100%"):
        tracks = track_frames(runner[0], 2)
    assert_tracks_match(tracks, runner[1], [0])


def test_small_subject_is_tracked_at_finer_resolution():
    centres = np.linspace((100, 80), (160, 120), 20)[:, None]
    tracks = track_frames(draw_discs(centres, [2], [60], (480, 640)))
    np.testing.assert_allclose(tracks.positions, centres, atol=0.5)


@pytest.mark.parametrize("is_file", [False, True])
def test_tracks_of_region_and_range_are_in_source_coordinates(runner, tmp_path, is_file):
    frames, truth = runner
    source = np.pad(frames[:90].repeat(2, 1).repeat(2, 2), ((0, 0), (10, 0), (20, 0)), "edge")
    if is_file:
        write_video(tmp_path / "video.mkv", source)
        source = tmp_path / "video.mkv"
    tracks = track_subjects(Clip(source, 30, fps=FPS, region=(17, 9, 259, 193)))
    np.testing.assert_array_equal(tracks.frames, np.arange(30, 90))
    np.testing.assert_allclose(tracks.times, tracks.frames / FPS)
    errors = tracks.positions - (2 * truth.positions[30:90] + [20.5, 10.5])
    np.testing.assert_allclose(errors.mean(0), 0, atol=0.4)


def test_times_are_nan_without_frame_rate(runner):
    assert np.isnan(track_subjects(runner[0][:50]).times).all()


def test_track_arenas_equals_separate_calls(runner):
    source = np.concatenate([runner[0][:60], runner[0][60:120]], 2)
    clips = [Clip(source, fps=FPS, region=(x, 0, 128, 96)) for x in (0, 128)]
    for clip, tracks in zip(clips, track_arenas(clips), strict=True):
        np.testing.assert_array_equal(tracks.positions, track_subjects(clip).positions)


def test_memory_caches_tracks_and_repeats_warnings(pair, tmp_path, monkeypatch):
    with pytest.warns(UserWarning, match="more than 1 subject"):
        expected = track_frames(pair[0], memory=tmp_path)
    monkeypatch.delattr(subject_tracks, "_compute_tracks")
    with pytest.warns(UserWarning, match="more than 1 subject"):
        assert track_frames(pair[0], memory=tmp_path).recipe == expected.recipe


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_subjects": 0}, "n_subjects must be an integer of at least 1"),
        ({"n_subjects": 101}, "n_subjects=101 exceeds the limit of 100"),
        ({"empty_arena": np.ones((9, 9))}, r"empty_arena has shape \(9, 9\)"),
    ],
)
def test_track_subjects_rejects_invalid_arguments(runner, options, message):
    with pytest.raises(ValueError, match=message):
        track_frames(runner[0], **options)


def test_track_subjects_rejects_empty_arena_of_another_scene(rng):
    frames = np.repeat(rng.integers(256, size=(1, 40, 40), dtype=np.uint8), 5, 0)
    with pytest.raises(ValueError, match="empty_arena does not show the scene"):
        track_frames(frames, empty_arena=frames[0].T)


def test_partner_that_moves_on_one_spot_is_tracked():
    path = np.linspace((15, 20), (105, 20), 60)
    centres = np.stack([path, np.outer(np.sin(np.arange(60)), [1.5, 0]) + np.array([60, 55])], 1)
    tracks = track_frames(draw_discs(centres, (7, 7), (30, 30)), 2)
    np.testing.assert_allclose(tracks.positions, centres, atol=1)


def test_objects_of_shaking_arena_are_no_partner():
    centres = np.stack([np.linspace((15, 20), (105, 20), 60), np.tile((60, 55), (60, 1))], 1)
    frames = draw_discs(centres, (7, 7), (30, 30))
    frames[:, :, 114:] = 30
    frames[-5:, :, 2:] = frames[-5:, :, :-2]
    with pytest.warns(UserWarning, match="track_2 is missing in 100%"):
        tracks = track_frames(frames, 2)
    np.testing.assert_allclose(tracks.positions[:-5, 0], centres[:-5, 0], atol=1)


def test_measure_poses_matches_simulated_body(runner):
    frames, truth = runner
    poses = measure_poses(Clip(frames, fps=FPS))[:, 0]
    np.testing.assert_allclose(poses[:, :2], truth.positions[:, 0], atol=2)
    assert np.mean(np.cos(np.radians(poses[:, 2] - truth.headings[:, 0])) > 0.9) > 0.97


def test_linker_splits_two_adjacent_groups_in_one_frame():
    """A larger pair of discs appears beside a pair, at the moment that the pair touches."""
    y, x = np.indices((60, 80))
    background = Background(np.full((60, 80), 200, np.float32), 1.0)
    detector = BodyDetector(background, BodyModel(69, 69, 10, 180, 20, np.nan), 4)
    linker = BodyLinker(4, FPS)
    apart, touching = [(30, 20), (46, 20)], [(34, 20), (42, 20), (34, 37), (43, 37)]
    for index, centres in enumerate([apart, touching]):
        is_body = np.any([np.hypot(x - cx, y - cy) < 5 for cx, cy in centres], 0)
        linker.add_frame(index, detector.detect(np.uint8(200 - 180 * is_body), 1.0), detector)
    detections = linker.get_detections()
    detections = detections.select(detections.frames == 1)
    positions = detections.bodies[np.argsort(detections.tracklets), :2]
    np.testing.assert_allclose(positions[:2], touching[:2], atol=2)
    assert len(set(detections.tracklets)) == len(detections.tracklets) == 4


def test_background_is_updated_soon_after_long_occlusion(runner):
    frames, _ = runner
    tracker = make_tracker(ScaledFrames(Clip(frames, fps=FPS)), 1)
    noise = np.random.default_rng(0).integers(256, size=frames.shape[1:], dtype=np.uint8)
    for index in range(100):
        tracker.add_frame(index, tracker.frames.downsample(noise, tracker.factor))
    assert tracker._next_update > 100 + FPS
    tracker.add_frame(100, tracker.frames.downsample(frames[100], tracker.factor))
    assert tracker._next_update < 100 + FPS
