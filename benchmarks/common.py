"""Shared benchmark utilities: measurement, Markdown tables, options, data and folds.

baselines.py imports this module in MediaPipe's environment, which has an older Python and lacks
sklearn_vnmf, so the package is only imported inside functions.
"""

import argparse
import multiprocessing
import re
import time
from pathlib import Path

import av
import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold
from threadpoolctl import threadpool_limits

GROUP_PATTERN = "^[^_]+"
DIRECTORY_HELP = "a data set, as <class>/<group>_<rest>.<extension>"


def measure_time(function, *arguments, repeat=1, clock=time.process_time, **options):
    """Return the result of ``function`` and the minimum time of ``repeat`` calls on one thread."""
    durations = []
    with threadpool_limits(1):
        for _ in range(repeat):
            start = clock()
            result = function(*arguments, **options)
            durations.append(clock() - start)
    return result, min(durations)


def _measure_resources(function, *arguments):
    start = time.process_time()
    function(*arguments)
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(peak_kib) // 1024, time.process_time() - start


def measure_in_subprocess(function, *arguments):
    """Return the peak resident MiB and the CPU seconds of a call in a new process. Linux only."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure_resources, (function, *arguments))


def print_row(*cells):
    """Print one row of a Markdown table."""
    texts = [f"{c:.3g}" if isinstance(c, float | np.floating) else str(c) for c in cells]
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*cells):
    """Start a Markdown table with the column titles ``cells``."""
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def make_parser(description, sections=None):
    """Return an argument parser whose option ``--only`` selects among ``sections``."""
    cli = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    if sections:
        cli.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    return cli


def make_folds(y, groups):
    """Return leave-one-group-out folds, or 10 stratified folds if each clip is its own group."""
    if len(set(groups)) == len(y):
        return list(StratifiedKFold(10).split(y, y))
    return list(LeaveOneGroupOut().split(y, y, groups))


def load_dataset(directory):
    """Return the paths, labels and groups of the clips in ``directory``."""
    from sklearn_vnmf.datasets import load_video_folder

    return load_video_folder(directory, GROUP_PATTERN)


def compile_kernels(paths, y):
    """Run the default pipeline on every tenth clip, so that measurements exclude compilation."""
    from sklearn_vnmf import make_two_stream

    make_two_stream(random_state=0).fit(paths[::10], y[::10]).predict(paths[::10])


def to_uint8(values):
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def read_frames(source, pixel_format="gray"):
    """Decode all frames of a path or a file object, as "gray" or "rgb24"."""
    with av.open(source) as container:
        frames = container.decode(video=0)
        return np.array([frame.to_ndarray(format=pixel_format) for frame in frames])


def write_h264(container, frames, frame_shape, fps, options):
    """Encode grey or RGB uint8 ``frames`` into a new stream of an open ``container``."""
    height, width = frame_shape
    stream = container.add_stream("libx264", fps, options, height=height, width=width)
    for frame in frames:
        pixel_format = "gray" if frame.ndim == 2 else "rgb24"
        container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, pixel_format)))
    container.mux(stream.encode())
