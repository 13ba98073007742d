import csv
import io
import time

import numpy as np
from PIL import Image

from sklearn_vnmf import Clip
from sklearn_vnmf.labelling.recording import Recording
from tests.helpers import write_video


def write_numbered_video(path, frame_count=200, fps=10, **options):
    """Write a video in which all pixels of a frame equal its index."""
    frames = np.broadcast_to(np.arange(frame_count, dtype=np.uint8), (32, 24, frame_count)).T
    return write_video(path, frames, fps=fps, **options)


def make_recordings(directory, names=("a.mkv",)):
    """Return recordings of 20 seconds at 10 frames per second."""
    return [Recording(Clip(write_numbered_video(directory / name))) for name in names]


def apply_edit(session, **edit):
    return session.apply_edit({"revision": session.poll_state()["revision"], **edit})


def decode_image(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def read_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_reviewed_rows(path):
    """Return (start, end, label) of the rows that have a behaviour or background."""
    rows = [row for row in read_rows(path) if row["label"] not in ("", "(not scored)")]
    return [(float(row["start"]), float(row["end"]), row["label"]) for row in rows]


def wait_until(predicate, timeout=300):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.1)
