"""Small videos and annotation files for the tests of the readers, writers and loaders."""

import io
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np


@cache
def encode_video(seed, frame_count=100, delay=0):
    """Return a Matroska video at 10 fps, whose first frame is ``delay`` s after its audio."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", "matroska") as container:
        video = container.add_stream("ffv1", rate=10, width=16, height=8, pix_fmt="gray")
        if delay:
            audio = container.add_stream("pcm_s16le", rate=8000, layout="mono")
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            container.mux(audio.encode(samples))
        images = np.random.default_rng(seed).integers(0, 255, (frame_count, 8, 16), np.uint8)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts, frame.time_base = index + round(10 * delay), Fraction(1, 10)
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return buffer.getvalue()


def add_video(directory, name, **options):
    """Write a video of 10 s whose content depends on ``name``."""
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_video(tuple(name.encode()), **options))
    return path


def make_study(parent):
    """Return a new directory with the videos a.mkv, b.mkv and c.mkv."""
    for name in "abc":
        add_video(parent / "study", f"{name}.mkv")
    return parent / "study"


def write_file(directory, text, name="table.csv", encoding="utf-8"):
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def to_tuples(rows, *extra_keys):
    """Return (video name, start, end, label, ...) for each row of ``read_annotations``."""
    keys = "start", "end", "label", *extra_keys
    return [(row["file"] and Path(row["file"]).name, *map(row.get, keys)) for row in rows]
