"""Speed of the default models, from files to labels. Requires opencv-python-headless.

Times are CPU time on one thread, except for the wall times of the sections "jobs" and "start".
"""

import contextlib
import io
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
import patterns
import reference
from baselines import extract_hoghof, extract_recording_hoghof
from common import (
    DIRECTORY_HELP,
    GROUP_PATTERN,
    compile_kernels,
    load_dataset,
    make_folds,
    make_parser,
    measure_in_subprocess,
    measure_time,
    print_header,
    print_row,
)
from sklearn.model_selection import GridSearchCV

from sklearn_vnmf import Clip, make_segmenter, make_two_stream, read_video
from sklearn_vnmf._cli.main import main
from sklearn_vnmf._video import reader
from sklearn_vnmf.datasets import load_recordings

STARTUP_SCRIPT = """
import time
start = time.perf_counter()
import sklearn_vnmf
print(time.perf_counter() - start)
clips, y, _ = sklearn_vnmf.datasets.make_actions(2, actions=["walk", "box"])
for _ in range(2):
    start = time.perf_counter()
    sklearn_vnmf.make_two_stream().fit(clips, y).predict(clips)
    print(time.perf_counter() - start)
"""


def measure_uncached(function, *arguments, **options):
    """Return the result and time of ``function``, clearing the video index caches on each call."""

    def call_uncached():
        for value in vars(reader).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
        return function(*arguments)

    return measure_time(call_uncached, **options)


def report_predict(args):
    paths, y, _ = load_dataset(args.directory)
    model = make_two_stream(random_state=0).fit(paths, y)
    _, batch_seconds = measure_uncached(model.predict, paths, repeat=3)
    _, single_seconds = measure_uncached(lambda: [model.predict([p]) for p in paths], repeat=2)
    _, baseline_seconds = measure_time(lambda: [extract_hoghof(path) for path in paths], repeat=3)
    print_header("Task", "ms per clip", "Relative to HOG/HOF")
    for name, seconds in {
        "HOG/HOF features": baseline_seconds,
        "`predict`": batch_seconds,
        "`predict`, one clip per call": single_seconds,
    }.items():
        print_row(name, 1000 * seconds / len(paths), seconds / baseline_seconds)


def write_phone_video(source, path, fps, rotation):
    """Write a clip as 5 s of 1080p H.264, blending neighbouring frames so that none repeats."""
    frames = np.rot90(read_video(source, color=True), -rotation // 90, (1, 2))
    options = {"preset": "veryfast", "crf": "20"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, options, height=1080, width=1920)
        stream.set_display_rotation(rotation)
        for position in np.linspace(0, len(frames) - 1, 5 * fps, endpoint=False):
            index, weight = int(position), position % 1
            image = cv2.addWeighted(frames[index], 1 - weight, frames[index + 1], weight, 0)
            image = cv2.resize(image, (1920, 1080), interpolation=cv2.INTER_CUBIC)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    return path


def decode_videos(paths):
    for path in paths:
        with av.open(str(path)) as container:
            container.streams.video[0].codec_context.thread_count = 1
            for _ in container.decode(video=0):
                pass


def report_phone_videos(args):
    paths, y, _ = load_dataset(args.directory)
    model = make_two_stream(random_state=0).fit(paths, y)
    sources = paths[:: max(len(paths) // 4, 1)][:4]
    print_header("1080p clips", "Decoding, ms", "`predict`, ms", "Relative to decoding")

    def report_videos(name, videos):
        _, decode_seconds = measure_time(decode_videos, videos, repeat=3)
        _, predict_seconds = measure_uncached(model.predict, videos, repeat=3)
        milliseconds = (round(1000 * s / len(videos)) for s in (decode_seconds, predict_seconds))
        print_row(name, *milliseconds, predict_seconds / decode_seconds)

    if args.phone:
        report_videos("The given files", args.phone)
        return
    for name, fps, rotation in ("30 fps", 30, 0), ("60 fps", 60, 0), ("30 fps, portrait", 30, -90):
        with tempfile.TemporaryDirectory() as directory:
            videos = [
                write_phone_video(source, Path(directory, f"{index}.mp4"), fps, rotation)
                for index, source in enumerate(sources)
            ]
            report_videos(name, videos)


def measure_command(*arguments):
    """Return the CPU seconds of a command, excluding the interpreter's start-up."""
    argv = [*map(str, arguments), "--groups", GROUP_PATTERN, "--jobs", "1", "--quiet"]
    with contextlib.redirect_stdout(io.StringIO()):
        exit_status, seconds = measure_uncached(main, argv)
    if exit_status:
        sys.exit(exit_status)
    return seconds


def link_into_groups(paths, y, n_groups, directory):
    """Symlink the clips into ``directory``, assigned round-robin to ``n_groups`` groups."""
    for index, (path, label) in enumerate(zip(paths, y, strict=True)):
        link = directory / label / f"group{index % n_groups}_{index}{Path(path).suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(Path(path).resolve())
    return directory


def report_commands(args):
    paths, y, _ = load_dataset(args.directory)
    _, fit_seconds = measure_uncached(make_two_stream(random_state=0).fit, paths, y, repeat=2)
    print_header("Task", "s", "Relative to `fit`", "Relative to 5 groups")
    print_row("`fit`", fit_seconds, 1.0, "")
    with tempfile.TemporaryDirectory() as root:
        seconds = measure_command("train", args.directory, "--output", Path(root, "model.vnmf"))
        print_row("`train`", seconds, seconds / fit_seconds, "")
        times = {}
        for n_groups in (n for n in (5, 10, 50) if n <= len(paths)):
            directory = link_into_groups(paths, y, n_groups, Path(root, str(n_groups)))
            times[n_groups] = seconds = measure_command("evaluate", directory, "--folds", n_groups)
            title = f"`evaluate`, {n_groups} groups"
            print_row(title, seconds, seconds / fit_seconds, seconds / times[5])


def report_segmenter(args):
    if args.annotations is None:
        return
    recordings, timelines = load_recordings(args.annotations)[:2]
    model = make_segmenter(random_state=0).fit(recordings[2:6], timelines[2:6])
    _, seconds = measure_uncached(model.predict, recordings[:2], repeat=2)
    paths = [recording.source for recording in recordings[:2]]
    _, baseline_seconds = measure_time(lambda: list(map(extract_recording_hoghof, paths)), repeat=2)
    print_header("Two recordings", "s", "Relative to HOG/HOF")
    print_row("HOG/HOF features, 10 frames per second", baseline_seconds, 1.0)
    print_row("The segmenter's `predict`", seconds, seconds / baseline_seconds)


def fit_repeated_clips(paths, y, n_clips):
    """Fit on ``n_clips`` distinct clips: each repetition of a file has a later ``start``."""
    indices = np.arange(n_clips) * len(paths) // n_clips
    starts = np.arange(n_clips) - np.searchsorted(indices, indices)
    clips = [Clip(paths[i], start=int(start)) for i, start in zip(indices, starts, strict=True)]
    make_two_stream(random_state=0).fit(clips, y[indices])


def report_scaling(args):
    paths, y, _ = load_dataset(args.directory)
    compile_kernels(paths, y)
    print_header("Clips in `fit`", "Peak MiB", "CPU s", "Relative memory", "Relative time")
    results = []
    for n_clips in args.clips, 10 * args.clips:
        results.append(measure_in_subprocess(fit_repeated_clips, paths, y, n_clips))
        print_row(n_clips, *results[-1], *np.divide(results[-1], results[0]))


def report_coding(args):
    """Compare with the reference, whose time is extrapolated from 15 to 150 updates."""
    paths, _, _ = load_dataset(args.directory)
    print_header("Coding 128 x 128", "ms per frame", "Speed-up over the reference")
    for input_type, size in ("gradients", 16), ("flow", 24):
        train, test = patterns.sample_fields(paths, input_type)
        model = patterns.make_model(16, size).fit([train])
        _, seconds = measure_time(patterns.encode_fields, model, test, repeat=3)
        _, reference_seconds = measure_time(
            reference.run_updates, test, model.components_, 15, repeat=2
        )
        speedup = round(10 * reference_seconds / seconds)
        print_row(f"{input_type}, patterns of {size} x {size}", 1000 * seconds / len(test), speedup)


def measure_wall_time(method, paths, *arguments):
    """Time a method on new links to ``paths``, which no process has hashed or indexed."""
    with tempfile.TemporaryDirectory() as directory:
        links = [Path(directory, f"{index}{Path(path).suffix}") for index, path in enumerate(paths)]
        for link, path in zip(links, paths, strict=True):
            link.symlink_to(Path(path).resolve())
        return measure_time(method, links, *arguments, clock=time.perf_counter)


def report_jobs(args):
    paths, y, _ = load_dataset(args.directory)
    compile_kernels(paths, y)
    times, scores = np.empty((4, 2, 2)), {}  # The axes are the repeat, the method and n_jobs.
    for repeat, n_jobs in itertools.product(range(len(times)), (1, 2)):
        model = make_two_stream(random_state=0, n_jobs=n_jobs)
        _, fit_seconds = measure_wall_time(model.fit, paths, y)
        scores[n_jobs], predict_seconds = measure_wall_time(model.decision_function, paths)
        times[repeat, :, n_jobs - 1] = fit_seconds, predict_seconds
    rows = dict(zip(["`fit`", "`predict`"], np.median(times[1:], 0), strict=True))
    rows["The first `fit`, which starts the workers"] = times[0, 0]
    print_header("Wall time", "`n_jobs=1`, s", "`n_jobs=2`, s", "Speed-up", "Identical")
    for name, (serial, parallel) in rows.items():
        print_row(name, serial, parallel, serial / parallel, np.array_equal(*scores.values()))


def report_grid_search(args):
    paths, y, groups = load_dataset(args.directory)
    compile_kernels(paths, y)
    print_header("Values of C", "s", "Relative to one value")
    times = []
    for n_values in 1, 10:
        with tempfile.TemporaryDirectory() as memory:
            model = make_two_stream(memory=memory, random_state=0)
            grid = {"svc__C": [2.0**i for i in range(n_values)]}
            search = GridSearchCV(model, grid, cv=make_folds(y, groups))
            times.append(measure_uncached(search.fit, paths, y)[1])
        print_row(n_values, times[-1], times[-1] / times[0])


def report_startup(args):
    print_header(
        "Kernel cache", "`import sklearn_vnmf`, s", "First fit and predict, s", "Second, s"
    )
    with tempfile.TemporaryDirectory() as cache_directory:
        env = {**os.environ, "NUMBA_CACHE_DIR": cache_directory}
        for name in "cold", "warm":
            output = subprocess.check_output([sys.executable, "-c", STARTUP_SCRIPT], env=env)
            print_row(name, *map(float, output.split()))


SECTIONS = {
    "predict": report_predict,
    "phone": report_phone_videos,
    "commands": report_commands,
    "segmenter": report_segmenter,
    "scaling": report_scaling,
    "coding": report_coding,
    "jobs": report_jobs,
    "grid": report_grid_search,
    "start": report_startup,
}

if __name__ == "__main__":
    cli = make_parser(__doc__, SECTIONS)
    cli.add_argument("directory", help=DIRECTORY_HELP)
    cli.add_argument("--phone", nargs="+", help="1080p files (default: upscaled clips)")
    cli.add_argument("--annotations", help="annotations of at least 4 recordings, for segmenter")
    cli.add_argument("--clips", type=int, default=300, help="the smaller clip count, for scaling")
    args = cli.parse_args()
    cv2.setNumThreads(1)
    for section in args.only:
        SECTIONS[section](args)
