"""Peak memory of a new process, by the number of clips and for a long 1080p file. Linux only."""

import tempfile
from pathlib import Path

import av
import numpy as np
from common import (
    DIRECTORY_HELP,
    compile_kernels,
    load_dataset,
    make_parser,
    measure_in_subprocess,
    print_header,
    print_row,
)

from sklearn_vnmf import label_timeline, make_two_stream
from sklearn_vnmf.datasets import make_actions


def fit_and_predict(paths, y):
    make_two_stream(random_state=0).fit(paths, y).predict(paths)


def extract_features(model, path):
    model[:-1].transform([path])


def report_many_clips(args):
    paths, y, _ = load_dataset(args.directory)
    compile_kernels(paths, y)
    print_header("Clips, `fit` and `predict`", "Peak MiB", "CPU s")
    for n_clips in 60, 600:
        indices = np.arange(n_clips) * len(paths) // n_clips
        sampled_paths = [paths[i] for i in indices]
        print_row(n_clips, *measure_in_subprocess(fit_and_predict, sampled_paths, y[indices]))


def write_looped_video(path, frames, n_repeats):
    """Encode ``frames`` once, and write the packets ``n_repeats`` times."""
    with av.open(str(path), "w") as container:
        options = {"preset": "ultrafast"}
        stream = container.add_stream("libx264", 25, options, height=1080, width=1920)
        images = [av.VideoFrame.from_ndarray(frame, "gray") for frame in frames]
        payloads = [bytes(packet) for image in [*images, None] for packet in stream.encode(image)]
        for index, payload in enumerate(payloads * n_repeats):
            packet = av.Packet(payload)
            packet.stream, packet.pts, packet.dts = stream, index, index
            packet.time_base = stream.codec_context.time_base
            packet.is_keyframe = index % len(payloads) == 0
            container.mux(packet)


def report_long_video(args):
    clips, y, _ = make_actions(2)
    model = make_two_stream(random_state=0).fit(clips, y)
    frames = make_actions(1, actions=["jack"], n_frames=50, frame_shape=(1080, 1920), noise=0)[0][0]
    print_header("A 1080p file", "Peak MiB", "CPU s")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "long.mkv")
        for minutes, function in (1, extract_features), (10, extract_features), (1, label_timeline):
            write_looped_video(path, frames, 30 * minutes)
            title = f"{minutes} min, `{function.__name__}`"
            print_row(title, *measure_in_subprocess(function, model, path))


SECTIONS = {"many": report_many_clips, "long": report_long_video}

if __name__ == "__main__":
    cli = make_parser(__doc__, SECTIONS)
    cli.add_argument("directory", help=f"{DIRECTORY_HELP}; its clips are repeated as needed")
    args = cli.parse_args()
    for section in args.only:
        SECTIONS[section](args)
