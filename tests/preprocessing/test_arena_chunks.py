import joblib
import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf._video import reader
from sklearn_vnmf.clips import buffered
from sklearn_vnmf.clips.tracks import Tracks
from sklearn_vnmf.segmentation import stream_pca
from sklearn_vnmf.tracking import arena_chunks, scene_sequence
from sklearn_vnmf.tracking.poses import smooth_positions
from tests.helpers import make_texture, use_dask_backend, write_video

FPS, CHUNK_FRAMES, FRAME_COUNT, SIDE = 10, 30, 120, 144
REGIONS = [(0, 0, SIDE, SIDE), (SIDE, 0, SIDE, SIDE)]
STEPS = np.arange(FRAME_COUNT)
RUNNING_ANGLES = 0.2 * STEPS
RESTING_ANGLES = 0.2 * np.minimum(STEPS, 45)  # At rest across the last two chunk boundaries.


def compute_centres(angles):
    return SIDE / 2 + 45 * np.column_stack([np.cos(angles), np.sin(angles)])


def render_arena(angles):
    """Render a dark ellipse that travels along a circle."""
    y, x = np.indices((SIDE, SIDE))
    centres = compute_centres(angles) @ (1, 1j)
    offsets = (x + 1j * y - centres[:, None, None]) * np.exp(-1j * angles)[:, None, None]
    is_body = np.hypot(offsets.real / 5, offsets.imag / 11) < 1
    return np.uint8(np.where(is_body, 20, 150 + 60 * make_texture((SIDE, SIDE))))


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(scene_sequence, "_INTERVAL_FRAMES", CHUNK_FRAMES)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    frames = np.concatenate([render_arena(RUNNING_ANGLES), render_arena(RESTING_ANGLES)], 2)
    path = tmp_path_factory.mktemp("arenas") / "arenas.mkv"
    write_video(path, frames, fps=FPS)
    return path


@pytest.fixture(scope="module")
def fitted_crop(video):
    crop = sv.ArenaCrop(32, normalize=True).fit([sv.Clip(video, region=REGIONS[0], stop=60)])
    assert crop.body_length_ is not None
    assert not crop._make_tracker().crops_thumbnails(sv.Clip(video, region=REGIONS[0]))
    return crop


@pytest.fixture
def decoded_indices(monkeypatch):
    indices, decode_frames = [], reader.decode_frames

    def record_indices(file, requested_indices, *arguments, **options):
        indices.extend(requested_indices)
        return decode_frames(file, requested_indices, *arguments, **options)

    monkeypatch.setattr(reader, "decode_frames", record_indices)
    return indices


def assert_crops_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected)
    assert actual.description.recipe == expected.description.recipe


@pytest.mark.parametrize("memory_limit", [buffered.MAX_MEMORY_BYTES, 0])
def test_regions_share_one_pass(video, fitted_crop, decoded_indices, memory_limit, monkeypatch):
    monkeypatch.setattr(buffered, "MAX_MEMORY_BYTES", memory_limit)
    clips = [sv.Clip(video, region=region) for region in REGIONS]
    crops = fitted_crop.transform(clips)[:, 0]
    frames = list(map(np.asarray, crops))
    assert decoded_indices == STEPS.tolist()
    for clip, crop, stored_frames in zip(clips, crops, frames, strict=True):
        assert_crops_equal(crop, fitted_crop.transform([clip])[0, 0])
        crop.source.store = None
        np.testing.assert_array_equal(crop, stored_frames)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_second_pass_crops_empty_arenas_once(fitted_crop, decoded_indices, n_jobs, tmp_path):
    frames = render_arena(RUNNING_ANGLES[: 2 * CHUNK_FRAMES])
    frames[CHUNK_FRAMES - 5 :] = frames.max(0)
    write_video(tmp_path / "empty.mkv", np.tile(frames, 2), fps=FPS)
    clips = [sv.Clip(tmp_path / "empty.mkv", region=region) for region in REGIONS]
    with joblib.parallel_config("threading"):
        left, right = fitted_crop._make_snapshot().set_params(n_jobs=n_jobs).transform(clips)[:, 0]
    stored_frames = np.asarray(left)
    np.testing.assert_array_equal(right, stored_frames)
    assert np.bincount(decoded_indices).tolist() == [1] * CHUNK_FRAMES + [2] * CHUNK_FRAMES
    assert np.ptp(left.track[CHUNK_FRAMES - 1 :], axis=0).max() == 0
    left.source.store = None
    np.testing.assert_array_equal(left, stored_frames)


def test_file_without_keyframes_is_decoded_once(
    fitted_crop, decoded_indices, tmp_path, monkeypatch
):
    path = tmp_path / "one_keyframe.mp4"
    write_video(path, render_arena(RUNNING_ANGLES[: 2 * CHUNK_FRAMES]), "libx264", FPS)
    assert not reader.supports_seeking(sv.Clip(path).file, CHUNK_FRAMES)
    monkeypatch.setattr(fitted_crop, "n_jobs", 2)  # Worker processes would record no indices.
    fitted_crop.transform([path])
    assert decoded_indices == list(range(2 * CHUNK_FRAMES))


def test_subjects_share_one_pass(video, fitted_crop, decoded_indices):
    centres = compute_centres(RUNNING_ANGLES), compute_centres(RESTING_ANGLES) + np.array([SIDE, 0])
    tracks = Tracks(STEPS, STEPS / FPS, ("left", "right"), np.stack(centres, 1))
    clips = [sv.Clip(video, tracks=tracks, subject=subject) for subject in tracks.subjects]
    crops = fitted_crop.transform(clips)[:, 0]
    assert all(np.asarray(crop)[:, 14:18, 14:18].mean() < 0.4 for crop in crops)
    assert decoded_indices == STEPS.tolist()
    assert_crops_equal(crops[1], fitted_crop.transform(clips[1:])[0, 0])


def test_speculation_is_rejected_only_for_resting_subject(video, fitted_crop, monkeypatch):
    clips = [sv.Clip(video, region=region) for region in REGIONS]
    expected = fitted_crop.transform(clips)[:, 0]
    rejections, try_append = [], arena_chunks.ChunkedRecording.try_append

    def record_rejection(recording, result):
        if not (is_accepted := try_append(recording, result)):
            rejections.append((recording.clip.region, len(recording.tracks)))
        return is_accepted

    monkeypatch.setattr(arena_chunks.ChunkedRecording, "try_append", record_rejection)
    monkeypatch.setattr(fitted_crop, "n_jobs", 4)
    with joblib.parallel_config("threading"):
        actual = fitted_crop.transform(clips)[:, 0]
    assert rejections == [(REGIONS[1], 2), (REGIONS[1], 3)]
    for actual_crop, expected_crop in zip(actual, expected, strict=True):
        assert_crops_equal(actual_crop, expected_crop)
    poses = actual[1].description.poses[:, 0]
    np.testing.assert_allclose(poses[:, :2] - (SIDE, 0), compute_centres(RESTING_ANGLES), atol=1.5)


@pytest.mark.parametrize("seed", range(4))
def test_any_worker_count_gives_sequential_result(seed):
    """The subject runs, rests and hides, and the light changes and fails, at random times."""
    rng = np.random.default_rng(seed)
    angles = np.cumsum(np.repeat(rng.choice([0, 0.2, 0.2], 6), 20))
    frames = render_arena(angles)[:, ::3, ::3] / np.float32(255)
    crop = sv.ArenaCrop(16).fit([sv.Clip(render_arena(RUNNING_ANGLES[:40])[:, ::3, ::3], fps=FPS)])
    absence, blackout, change = rng.integers(FRAME_COUNT, size=3)
    frames[absence : absence + 35] = frames.max(0)
    frames[change:] *= np.linspace(0.4, 1, 48, dtype=np.float32)
    frames[blackout : blackout + 20] = 0
    clip = sv.Clip(frames + 0.005 * rng.standard_normal(frames.shape, np.float32), fps=FPS)
    expected = crop.transform([clip])[0, 0]
    assert_crops_equal(crop.set_params(n_jobs=2 + seed % 3).transform([clip])[0, 0], expected)


def test_cached_region_is_not_tracked_again(video, fitted_crop, decoded_indices, tmp_path):
    crop = fitted_crop._make_snapshot().set_params(memory=tmp_path)
    clips = [sv.Clip(video, region=region, stop=CHUNK_FRAMES) for region in REGIONS]
    (expected,) = crop.transform(clips[1:])[0]
    assert_crops_equal(crop.transform(clips)[1, 0], expected)
    assert len(decoded_indices) == 2 * CHUNK_FRAMES
    list(map(np.asarray, crop.transform(clips)[:, 0]))
    assert len(decoded_indices) == 2 * CHUNK_FRAMES


def test_progress_advances_within_one_recording(video, fitted_crop, monkeypatch, capsys):
    monkeypatch.setattr(fitted_crop, "verbose", True)
    fitted_crop.transform([sv.Clip(video, region=REGIONS[0])])
    assert capsys.readouterr().err.split() == [
        word for percent in (25, 50, 75) for word in ("ArenaCrop:", f"{percent}%")
    ]


def test_smooth_positions_keeps_uniform_motion_up_to_both_ends():
    expected = np.outer(np.arange(12.0), (1, -2))
    positions = expected.copy()
    positions[4:7] = np.nan
    np.testing.assert_allclose(smooth_positions(positions, FPS), expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_chunks_of_one_recording_spread_over_dask_cluster(video, fitted_crop, monkeypatch):
    monkeypatch.setattr(stream_pca, "_CHUNK_FRAMES", CHUNK_FRAMES)
    clips = [sv.Clip(video, region=REGIONS[0])]
    crops = fitted_crop.transform(clips)
    pca = sv.StreamPCA(n_components=3).fit(crops)
    expected = pca.transform(crops)[0, 0]
    monkeypatch.setattr(fitted_crop, "n_jobs", -1)
    with use_dask_backend(processes=False, protocol="tcp://") as client:
        distributed_crops = fitted_crop.transform(clips)
        actual = pca.set_params(n_jobs=-1).transform(distributed_crops)[0, 0]
        task_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(task_counts.values()) > 0
    assert_crops_equal(distributed_crops[0, 0], crops[0, 0])
    np.testing.assert_array_equal(actual, expected)
