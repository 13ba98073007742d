"""Measure track_subjects against reference tracks.

accuracy     position, heading and distance travelled on each video, beside a baseline tracker
robustness   the same on changed copies of mouse_open_field, at half its resolution
simulation   the same on simulated animals, whose true tracks are known
speed        CPU time relative to bare decoding, on one thread
memory       peak memory for a video and for one four times as long

Each subdirectory of the data has video.mp4 and reference.csv, with the columns frame, subject, x, y
and heading_degrees. A frame in which the reference has a position and the tracker has none counts
as wrong. Identities are matched once for the whole video.
"""

import csv
import tempfile
import warnings
from pathlib import Path

import av
import numpy as np
from common import (
    make_parser,
    measure_in_subprocess,
    measure_time,
    print_header,
    print_row,
    to_uint8,
    write_h264,
)
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from skimage.filters import threshold_otsu
from skimage.measure import label, regionprops

from sklearn_vnmf import Clip, track_subjects
from sklearn_vnmf.datasets import make_recordings

#: The body length in pixels of each subject, in the order of their names.
BODY_LENGTHS = {
    "mouse_open_field": [115],
    "mouse_tracktor": [40],
    "fly_pair_predicted": [72, 72],
    "spider_pair": [45, 12],
}
SMOOTHING_SECONDS = 0.2
EXCERPT_FRAMES, EXCERPT_FPS = 1200, 30
SCORE_TITLES = "Position within L/4", "Heading within 30°", "Missing", "Distance / reference"


def read_reference(directory):
    """Return (x, y, heading) with shape (frames, subjects, 3), and NaN where it is missing."""
    with (directory / "reference.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    subjects = sorted({row["subject"] for row in rows})
    reference = np.full((len(Clip(directory / "video.mp4")), len(subjects), 3), np.nan)
    for row in rows:
        values = [float(row[name] or "nan") for name in ("x", "y", "heading_degrees")]
        reference[int(row["frame"]), subjects.index(row["subject"])] = values
    return reference


def stack_poses(tracks):
    return np.dstack([tracks.positions, tracks.headings])


def compute_distance(positions, fps):
    smoothed = ndimage.gaussian_filter1d(positions, SMOOTHING_SECONDS * fps, axis=0)
    return np.linalg.norm(np.diff(smoothed, axis=0), axis=1).sum()


def score_poses(poses, reference, lengths, fps):
    """Return the values of ``SCORE_TITLES`` for each subject of ``reference``."""
    errors = np.linalg.norm(reference[:, :, None, :2] - poses[:, None, :, :2], axis=-1)
    is_close = errors < np.array(lengths)[:, None] / 4
    scores = []
    for subject, track in zip(*linear_sum_assignment(-is_close.sum(0)), strict=True):
        expected, actual = reference[:, subject], poses[:, track]
        has_position, has_heading = np.isfinite(expected[:, [0, 2]]).T
        is_shared = has_position & np.isfinite(actual[:, 0])
        angles = np.abs((actual[:, 2] - expected[:, 2] + 180) % 360 - 180)[has_heading]
        distances = [compute_distance(pose[is_shared, :2], fps) for pose in (actual, expected)]
        scores.append([
            is_close[has_position, subject, track].mean(),
            np.mean(angles < 30) if len(angles) else np.nan,
            1 - is_shared.sum() / has_position.sum(),
            distances[0] / distances[1] if distances[1] > 0 else np.nan,
        ])  # fmt: skip
    return np.array(scores)


def track_baseline(clip, n_subjects, min_length):
    """Track by a median background, Otsu's threshold, an opening and the nearest components."""
    step = max(min_length // 20, 2)
    samples = np.float32(clip[np.linspace(0, len(clip) - 1, 25).astype(int)][:, ::step, ::step])
    background = np.median(samples, 0)
    threshold = threshold_otsu(np.abs(samples - background))
    poses = np.full((len(clip), n_subjects, 3), np.nan)
    last_positions = np.zeros((n_subjects, 2))
    for pose, frame in zip(poses, clip.frames(), strict=True):
        mask = np.abs(frame[::step, ::step] - background) > threshold
        regions = regionprops(label(ndimage.grey_opening(mask, 3)))
        regions = sorted(regions, key=lambda region: -region.num_pixels)[:n_subjects]
        centres = step * np.reshape([region.centroid[::-1] for region in regions], (-1, 2))
        costs = np.linalg.norm(last_positions[:, None] - centres, axis=-1)
        subjects, components = linear_sum_assignment(costs)
        pose[subjects, :2] = last_positions[subjects] = centres[components]
    return poses


def measure_accuracy(directory):
    print_header("Video", "Subject", *SCORE_TITLES, "Baseline's position")
    for name, lengths in BODY_LENGTHS.items():
        clip, reference = Clip(directory / name / "video.mp4"), read_reference(directory / name)
        fps = len(clip) / clip.description.duration
        poses = stack_poses(track_subjects(clip, len(lengths)))
        baseline = track_baseline(clip, len(lengths), min(lengths))
        baseline_scores = score_poses(baseline, reference, lengths, fps)
        for subject, scores in enumerate(score_poses(poses, reference, lengths, fps)):
            print_row(name, f"{lengths[subject]} px", *scores, baseline_scores[subject, 0])


def iter_changed_videos(frames, reference):
    """Yield the name, the frames and the reference of each changed copy of one animal's video."""
    count, height, width = frames.shape
    indices = np.arange(count)
    arena = np.median(frames[::40], 0).astype(np.float32)
    noise = np.random.default_rng(0).standard_normal((17, height, width), np.float32)
    is_late = indices >= count // 2

    def render(change, noise_level=1.5):
        return np.array([to_uint8(change(i) + noise_level * noise[i % 17]) for i in indices])

    def replay(rows):
        return render(lambda i: frames[rows[i]]), reference[rows]

    yield "Unchanged", frames, reference
    faint = render(lambda i: arena + 0.08 * (frames[i] - arena), 3)
    yield "8% of the contrast, noise of 3 grey levels", faint, reference
    yield "Rest for the first 90%", *replay(np.maximum(indices, 9 * count // 10))
    yield "Rest for the last 90%", *replay(np.minimum(indices, count // 10))
    yield "Rest, except between two samples", *replay(400 + np.maximum(35 - abs(indices - 600), 0))
    is_empty = indices < 0.8 * count
    empty = render(lambda i: arena if is_empty[i] else frames[i])
    yield "Empty for the first 80%", empty, np.where(is_empty[:, None, None], np.nan, reference)
    ramp = np.linspace(0.4, 1.1, width, dtype=np.float32)
    shade = np.where(np.arange(width) < width / 2, np.float32(0.55), np.float32(1))
    for name, gain in ("Light dimmed to 40%", 0.4), ("Side light", ramp), ("Hard shadow", shade):
        yield name, render(lambda i, gain=gain: frames[i] * (gain if is_late[i] else 1)), reference
    yield "Dusk", render(lambda i: frames[i] * (1 - 0.75 * i / count)), reference
    is_dark = abs(indices - 600) < 60
    dark = render(lambda i: frames[i] * (0.0 if is_dark[i] else 1.0))
    yield "Blackout of 4 s", dark, np.where(is_dark[:, None, None], np.nan, reference)
    moved = render(lambda i: np.roll(frames[i], (9 * is_late[i], 14 * is_late[i]), (0, 1)))
    yield "Camera moved", moved, reference + is_late[:, None, None] * [14, 9, 0]
    mirrored = [width - 1, 0, 180] + reference * [-1, 1, -1]
    rows = abs(indices - count // 3)  # Backwards and then forwards, without a jump.
    pair = np.minimum(frames, to_uint8(arena * (frames / arena)[rows, :, ::-1]))
    yield "Two copies that cross", pair, np.hstack([reference, mirrored[rows]])


def measure_robustness(directory):
    directory /= "mouse_open_field"
    clip = Clip(directory / "video.mp4", stop=EXCERPT_FRAMES)
    frames = np.array([frame[::2, ::2] for frame in clip.frames()])
    reference = read_reference(directory)[:EXCERPT_FRAMES] / [2, 2, 1]
    print_header("Change", *SCORE_TITLES, "Invented positions")
    for name, video, expected in iter_changed_videos(frames, reference):
        lengths = [BODY_LENGTHS["mouse_open_field"][0] / 2] * expected.shape[1]
        poses = stack_poses(track_subjects(Clip(video, fps=EXCERPT_FPS), len(lengths)))
        scores = np.nanmean(score_poses(poses, expected, lengths, EXCERPT_FPS), 0)
        print_row(name, *scores, np.sum(np.isfinite(poses[..., 0]) & np.isnan(expected[..., 0])))


def measure_simulation(_):
    print_header("Animals", *SCORE_TITLES, "Contacts", "With swap probability over 0.1")
    cases = {
        "One": {},
        "One that never travels": {"actions": ["groom"]},
        "Pair": {"paired": True},
        "Pair with many contacts": {"paired": True, "actions": ["sniff", "run"]},
    }
    for name, options in cases.items():
        n_subjects = 2 if options.get("paired") else 1
        clips, _, _, truths = make_recordings(
            8 * n_subjects, view="top", seconds=60, return_tracks=True, random_state=0, **options
        )
        scores, probabilities = [], []
        for clip, truth in zip(clips[::n_subjects], truths[::n_subjects], strict=True):
            tracks = track_subjects(Clip(clip.source, fps=clip.fps), n_subjects)
            lengths = np.median(truth.lengths, 0)
            scores += [*score_poses(stack_poses(tracks), stack_poses(truth), lengths, clip.fps)]
            probabilities += [contact.swap_probability for contact in tracks.contacts]
        doubtful_count = np.sum(np.array(probabilities) > 0.1)
        print_row(name, *np.nanmean(scores, 0), len(probabilities), doubtful_count)


def decode_video(path):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def measure_speed(directory):
    print_header("Video", "Decoding (s)", "Tracking (s)", "Ratio")
    for name, lengths in BODY_LENGTHS.items():
        path = directory / name / "video.mp4"
        _, decoding_time = measure_time(decode_video, path, repeat=2)
        _, tracking_time = measure_time(track_subjects, path, len(lengths), repeat=2)
        print_row(name, decoding_time, tracking_time, tracking_time / decoding_time)


def measure_memory(directory):
    clip = Clip(directory / "mouse_open_field" / "video.mp4")
    print_header("Frames", "Peak memory (MiB)")
    with tempfile.TemporaryDirectory() as temporary_directory:
        for repeat_count in 1, 4:
            path = Path(temporary_directory, f"{repeat_count}.mp4")
            frames = (frame for _ in range(repeat_count) for frame in clip.frames())
            with av.open(path, "w") as container:
                write_h264(container, frames, clip.shape[1:], EXCERPT_FPS, {"preset": "ultrafast"})
            print_row(repeat_count * len(clip), measure_in_subprocess(track_subjects, path)[0])


SECTIONS = {
    "accuracy": measure_accuracy,
    "robustness": measure_robustness,
    "simulation": measure_simulation,
    "speed": measure_speed,
    "memory": measure_memory,
}

if __name__ == "__main__":
    parser = make_parser(__doc__, SECTIONS)
    parser.add_argument("directory", type=Path, help="has a subdirectory for each video")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Missing subjects are in the tables.
    for section in arguments.only:
        SECTIONS[section](arguments.directory)
