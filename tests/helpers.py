from contextlib import contextmanager
from fractions import Fraction

import av
import joblib
import numpy as np
from scipy import ndimage


def write_video(
    path, frames, codec="ffv1", fps=25, pix_fmt=None, times=None, prepare=None, **options
):
    """Write grey or RGB frames, losslessly by default. ``prepare(stream)`` sets up the encoder."""
    source_format = (
        "rgb24" if frames.ndim == 4 else "gray16le" if frames.dtype == np.uint16 else "gray"
    )
    lossless_format = "bgr0" if frames.ndim == 4 else source_format
    with av.open(str(path), "w", **options) as container:
        stream = container.add_stream(codec, rate=fps)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = pix_fmt or (
            lossless_format if codec == "ffv1" else "yuv420p"
        )
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), source_format)
            if times is not None:
                frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def make_texture(shape, seed=0, sigma=1.5):
    image = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), sigma, mode="wrap")
    return (image - image.min()) / np.ptp(image)


def make_panning_video(shift, n_frames=3, shape=(48, 64), seed=0):
    """A texture that moves by ``shift`` = (dx, dy) per frame."""
    scene = make_texture(shape, seed)
    steps = np.arange(n_frames)[:, None] * shift[::-1]
    return np.array([ndimage.shift(scene, step, mode="grid-wrap") for step in steps])


def make_moving_patch_video(trajectory, shape=(96, 128), side=24, seed=0):
    """A textured square on a faint background. Its corner follows the (x, y) of ``trajectory``."""
    video = np.repeat(0.1 * make_texture(shape, seed)[None], len(trajectory), 0)
    for frame, (x, y) in zip(video, trajectory, strict=True):
        frame[y : y + side, x : x + side] = 0.3 + 0.7 * make_texture((side, side), seed + 1)
    return video


def fit_transform_clip(stage, clip):
    """Fit a stage on one clip and return its result as an array."""
    return np.asarray(stage.fit_transform([clip])[0, 0])


def compute_numeric_gradient(function, x, step=1e-6):
    """Estimate the gradient of ``function`` at ``x`` by central differences."""
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        delta = np.zeros(x.shape)
        delta[index] = step
        gradient[index] = (function(x + delta) - function(x - delta)) / (2 * step)
    return gradient


@contextmanager
def use_dask_backend(**options):
    """Run joblib on a new local cluster of two workers, and yield its client."""
    from distributed import Client, LocalCluster  # Deferred, since the import is slow.

    # With dashboard_address=None the scheduler still binds port 8787, which may be in use.
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **addresses, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        yield client
