"""The speed of the segmenter on one long recording, and on twelve arenas in one video.

DATA has tracking/mouse_tracktor/video.mp4. The labels are arbitrary, since only time is measured.

decoding  CPU time of predict, relative to bare decoding
workers   Wall time with n_jobs=2, relative to one worker. The workers are started beforehand.
regions   CPU time of one call for twelve regions, relative to twelve calls. The video is a mosaic
          of twelve parts of the recording at half of its size.
"""

import tempfile
import time
import warnings
from functools import cache
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
from common import make_parser, measure_time, print_header, print_row, write_h264
from tracking import decode_video

import sklearn_vnmf as sv
from sklearn_vnmf._video import reader

FPS = 30
WARM_UP_FRAMES = 300
GRID_SHAPE, TILE_SHAPE = (3, 4), (240, 320)
MOSAIC_FRAMES = 1350


def make_timeline(clip):
    """Return bouts of five seconds that alternate between two labels."""
    starts = range(0, len(clip) // FPS - 4, 5)
    return [(start, start + 5, "ab"[index % 2]) for index, start in enumerate(starts)]


def fit_segmenter(clips, n_jobs=None):
    model = sv.make_segmenter(n_jobs=n_jobs, random_state=0)
    return model.fit(clips, list(map(make_timeline, clips)))


@cache
def fit_reference(path):
    """Return the segmenter of the recording, and the wall time of its fit with one worker."""
    fit_segmenter([sv.Clip(path, stop=2 * WARM_UP_FRAMES)])  # Loads the kernels.
    return measure_time(fit_segmenter, [sv.Clip(path)], clock=time.perf_counter)


def measure_decoding(path):
    model, _ = fit_reference(path)
    _, decoding_seconds = measure_time(decode_video, path, repeat=2)
    _, predict_seconds = measure_time(model.predict, [path], repeat=2)
    print_header("Window", "Bare decoding (CPU s)", "predict (CPU s)", "Ratio")
    ratio = predict_seconds / decoding_seconds
    print_row(model["crop"].window_, decoding_seconds, predict_seconds, ratio)


def measure_workers(path):
    serial_model, serial_fit_seconds = fit_reference(path)
    excerpts = [sv.Clip(path, start, start + WARM_UP_FRAMES) for start in range(0, 2000, 500)]
    fit_segmenter(excerpts, n_jobs=2)  # Starts the workers, which load the kernels.
    model, fit_seconds = measure_time(fit_segmenter, [sv.Clip(path)], 2, clock=time.perf_counter)
    options = {"repeat": 2, "clock": time.perf_counter}
    expected, serial_seconds = measure_time(serial_model.predict_proba, [path], **options)
    actual, predict_seconds = measure_time(model.predict_proba, [path], **options)
    np.testing.assert_array_equal(actual[0].probabilities, expected[0].probabilities)
    print_header("Call", "One worker (s)", "Two workers (s)", "Speed-up")
    print_row("fit", serial_fit_seconds, fit_seconds, serial_fit_seconds / fit_seconds)
    print_row("predict", serial_seconds, predict_seconds, serial_seconds / predict_seconds)


def write_mosaic(path, output_path):
    """Write the mosaic, and return the regions of its tiles."""
    (rows, columns), (height, width) = GRID_SHAPE, TILE_SHAPE
    frames = np.array([frame[::2, ::2].copy() for frame in sv.Clip(path, stop=3600).frames()])
    offsets = np.linspace(0, len(frames) - MOSAIC_FRAMES, rows * columns, dtype=int)
    mosaics = (
        np.vstack([np.hstack(frames[row + index]) for row in offsets.reshape(GRID_SHAPE)])
        for index in range(MOSAIC_FRAMES)
    )
    with av.open(output_path, "w") as container:
        shape = rows * height, columns * width
        write_h264(container, mosaics, shape, FPS, {"preset": "veryfast", "crf": "20"})
    return [(x * width, y * height, width, height) for y, x in np.ndindex(GRID_SHAPE)]


def count_passes(function, clips):
    """Return the CPU seconds of ``function(clips)``, and its requests per analysed frame."""
    with patch.object(reader, "decode_frames", wraps=reader.decode_frames) as decode_frames:
        _, seconds = measure_time(function, clips)
    indices = np.concatenate([call.args[1] for call in decode_frames.call_args_list])
    return seconds, len(indices) / len(np.unique(indices))


def measure_regions(path):
    model, _ = fit_reference(path)
    print_header(
        "Call", "Twelve calls (CPU s)", "One call (CPU s)", "Speed-up", "Passes of one call"
    )
    with tempfile.TemporaryDirectory() as directory:
        mosaic_path = Path(directory, "mosaic.mp4")
        clips = [sv.Clip(mosaic_path, region=region) for region in write_mosaic(path, mosaic_path)]
        functions = {
            "ArenaCrop.fit_transform": sv.ArenaCrop().fit_transform,
            "predict": model.predict,
        }
        for name, function in functions.items():
            separate_seconds = sum(measure_time(function, [clip])[1] for clip in clips)
            seconds, pass_count = count_passes(function, clips)
            print_row(name, separate_seconds, seconds, separate_seconds / seconds, pass_count)


SECTIONS = {"decoding": measure_decoding, "workers": measure_workers, "regions": measure_regions}

if __name__ == "__main__":
    parser = make_parser(__doc__, SECTIONS)
    parser.add_argument("data", type=Path, metavar="DATA")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for section in arguments.only:
        SECTIONS[section](arguments.data / "tracking" / "mouse_tracktor" / "video.mp4")
