"""A frozen pretrained network as a stream."""

import math
import os
from collections.abc import Iterator
from functools import partial
from itertools import batched, chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.cache import get_or_compute, make_cache_key
from .._utils.introspection import list_estimators
from .._utils.linalg import normalize_l2
from .._utils.pixels import rescale_intensity, to_uint8, to_unit_range
from .._utils.resampling import crop_and_resize
from .._utils.sampling import sample_midpoint_indices
from ..base import Stage
from ..clips.clip import Clip
from ..clips.mirrored import MirroredClip
from ..clips.rotated import RotatedClip
from ..preprocessing.crop_stage import CroppedClip
from ..tracking.frame_statistics import infer_white_level
from .network_encoder import NetworkEncoder, load_encoder
from .network_files import locate_network

_DEFAULT_FRAME_COUNT = 8


class PretrainedFeatures(Stage):
    """Encode frames with a frozen image or video network: video to (frames, features).

    It requires the extra ``pretrained``. The network receives square RGB frames through its image
    processor. No code from the Hugging Face Hub is run, and weights are read only from safetensors.
    A model file stores the network's name and revision, not its weights. ``fit`` rejects a network
    whose features are random or depend on weights that its files lack.

    Parameters
    ----------
    model : str or path, default=None
        A name on the Hugging Face Hub, or a directory with the same layout: an image encoder such
        as ``"facebook/dinov2-small"``, or a video encoder such as
        ``"microsoft/xclip-base-patch32"``. None is a baseline without a network: each frame's RGB
        values at 8 x 8 pixels.
    revision : str, default=None
        A branch, tag or commit on the Hub. By default ``fit`` uses the latest. Ignored if ``model``
        is None.
    view : {"crop", "frame", "both"}, default="crop"
        What the network receives directly after :class:`FigureCrop` or :class:`ArenaCrop`. "crop"
        is the crop's windows, at the network's resolution. "frame" is the crop's input at the same
        times. "both" concatenates the unit vectors of the two, which doubles the run time and the
        stream's relative weight. After any other stage, each view is that stage's output.
    n_frames : int, default=None
        Number of frames per clip, sampled uniformly. None is 8, or the input length of a video
        encoder. Ignored if ``fps`` is set.
    fps : float, default=None
        Number of frames to sample per second, for long recordings.
    device : str, default="cpu"
        The torch device, such as "cuda" or "mps". Ignored if ``model`` is None.
    download : bool, default=True
        Whether to download the network if it is not cached. Ignored if ``model`` is None or a
        directory.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.
    memory : str or joblib.Memory, default=None
        Cache for each clip's features, so that a clip is encoded once across all folds.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    revision_ : str or None
        The network's commit, or the hash of a directory's files. ``transform`` uses only this
        revision.

    See Also
    --------
    make_two_stream : Adds this stream with ``network=``.
    TemporalEmbedding : Weights this stream by cross-validation on the training clips.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import PretrainedFeatures
    >>> PretrainedFeatures().fit_transform([np.ones((20, 48, 64, 3))])[0, 0].shape
    (8, 192)
    """

    needs = "video"
    _constraints = {
        "model": constraints.PATH | constraints.NONE,
        "revision": constraints.STRING | constraints.NONE,
        "view": constraints.allow_options("crop", "frame", "both"),
        "n_frames": constraints.allow_integers() | constraints.NONE,
        "fps": constraints.POSITIVE | constraints.NONE,
        "device": constraints.STRING,
        "download": constraints.BOOLEAN,
    }

    def __init__(
        self,
        model: Any = None,
        *,
        revision: str | None = None,
        view: str = "crop",
        n_frames: int | None = None,
        fps: float | None = None,
        device: str = "cpu",
        download: bool = True,
        frame_shape: Any = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.revision = revision
        self.view = view
        self.n_frames = n_frames
        self.fps = fps
        self.device = device
        self.download = download
        self.frame_shape = frame_shape
        self.memory = memory
        self.verbose = verbose

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Load and check the network, and record its revision. The clips are not used."""
        self.revision_ = None
        if self.model is not None:
            directory, self.revision_ = self._locate_network(self.revision)
            load_encoder(directory, self.revision_, self.device)

    def transform_clip(self, clip: Clip) -> Clip:
        """Return the features of the sampled frames."""
        indices, features = get_or_compute(
            self.memory,
            lambda: make_cache_key(clip.recipe, self._cache_key),
            partial(self._encode_clip, clip),
        )
        return clip.with_frames(features, indices, channels="embedding")

    def check_available(self) -> None:
        """Raise an error if the fitted network's files or the required libraries are missing."""
        if self.model is not None:
            self._locate_network(self.revision_)

    def _get_result_params(self) -> dict[str, Any]:
        # revision_ identifies the network.
        return {"view": self.view, "n_frames": self.n_frames, "fps": self.fps}

    def _locate_network(self, revision: str | None) -> tuple[Path, str]:
        return locate_network(os.fspath(self.model), revision, self.download)

    def _load_encoder(self) -> NetworkEncoder | _ThumbnailEncoder:
        if self.model is None:
            return _ThumbnailEncoder()
        directory, revision = self._locate_network(self.revision_)
        return load_encoder(directory, revision, self.device)

    def _encode_clip(self, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the sampled frames, and their features."""
        encoder = self._load_encoder()
        batch_size = encoder.n_frames or _DEFAULT_FRAME_COUNT
        n_samples = self.n_frames or batch_size
        if self.fps is not None:
            n_samples = max(round(self.fps * clip.description.duration), 1)
        if encoder.n_frames is not None:  # A video encoder accepts only full batches.
            n_samples = math.ceil(n_samples / batch_size) * batch_size
        samples = sample_midpoint_indices(len(clip), n_samples)
        indices, repeats = np.unique(samples, return_counts=True)
        views = [] if self.view == "frame" else [(clip, indices)]
        if self.view != "crop":
            views.append(_get_uncropped_frames(clip, indices))
        features = np.hstack([_encode_frames(encoder, *view, repeats) for view in views])
        return indices, features.astype(np.float32)


class _ThumbnailEncoder:
    """The baseline for ``model=None``, whose features are the pixel values."""

    image_size = 8
    n_frames = None

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        return normalize_l2(frames.reshape(len(frames), -1).astype(np.float32), 1)


def _get_uncropped_frames(clip: Clip, indices: np.ndarray) -> tuple[Clip, np.ndarray]:
    """Return the input of the crop stage that produced ``clip``, and ``indices`` in that input.

    Unlike ``clip.original``, that input includes the effect of earlier stages, such as a mask.
    """
    if isinstance(clip, MirroredClip):
        uncropped, indices = _get_uncropped_frames(clip.source, indices)
        return MirroredClip(uncropped), indices
    if isinstance(clip, RotatedClip):
        return _get_uncropped_frames(clip.source, indices)
    if isinstance(clip, CroppedClip):
        return clip.source, clip.plan.frame_indices[clip.plan.kept_rows[indices]]
    return clip, indices


def _encode_frames(
    encoder: NetworkEncoder | _ThumbnailEncoder,
    clip: Clip,
    indices: np.ndarray,
    repeats: np.ndarray,
) -> np.ndarray:
    """Return a unit vector for each of ``indices``, whose frames are encoded ``repeats`` times."""
    size = encoder.image_size
    unique_frames = _iter_square_frames(clip.in_color(size), indices, size)
    frames = chain.from_iterable(map(repeat, unique_frames, repeats, strict=True))
    batches = batched(frames, encoder.n_frames or _DEFAULT_FRAME_COUNT, strict=False)
    features = np.concatenate([encoder(_quantize_frames(np.array(batch))) for batch in batches])
    return features[np.cumsum(repeats) - 1]


def _iter_square_frames(clip: Clip, indices: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Yield RGB frames resized to squares, so that a centre crop does not cut off the figure."""
    height, width = clip.shape[1:3]
    for frame in chain.from_iterable(clip.chunks(indices)):
        planes = to_unit_range(np.moveaxis(frame, -1, 0))
        yield np.moveaxis(crop_and_resize(planes, (0, 0, width, height), (size, size)), 0, -1)


def _quantize_frames(frames: np.ndarray) -> np.ndarray:
    """Convert frames to uint8. A non-standard range, as in depth or thermal video, is rescaled."""
    minimum, maximum = float(frames.min()), float(frames.max())
    white_level = infer_white_level(minimum, maximum) if maximum > minimum else 1.0
    return to_uint8(rescale_intensity(frames) if white_level is None else frames / white_level)


def find_pretrained_stages(model: Any) -> list[PretrainedFeatures]:
    """Return every :class:`PretrainedFeatures` nested in ``model``."""
    return [stage for stage in list_estimators(model) if isinstance(stage, PretrainedFeatures)]
