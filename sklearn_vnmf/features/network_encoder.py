"""Load and run frozen networks. Only this module imports torch and transformers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.linalg import normalize_l2
from .._utils.text import format_list

_DEFAULT_IMAGE_SIZE = 224
_PROBE_FRAME_COUNT = 2
_MAX_ROUNDING_ERROR = 1e-3  # The distance between the unit vectors of two runs on one frame.
_LOAD_LOCK = threading.Lock()  # Without it, concurrent threads would each load the weights.


class NetworkEncoder:
    """An image or video encoder with its image processor.

    Attributes
    ----------
    n_frames : int or None
        The input length of a video encoder, or None for an image encoder.
    image_size : int
        The side length of the square frames to pass to the image processor.
    """

    def __init__(self, directory: Path, device: str) -> None:
        from transformers import AutoImageProcessor, AutoModel

        options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        with _silence_transformers():
            network, loading_info = AutoModel.from_pretrained(
                directory,
                use_safetensors=True,
                attn_implementation="eager",  # config.json could otherwise name a Hub kernel.
                dtype="float32",
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # Such weights are checked like missing ones.
                **options,
            )
            self._processor: Any = AutoImageProcessor.from_pretrained(directory, **options)
        self._network = network.eval().to(device)
        config = getattr(network.config, "vision_config", network.config)
        video_size = getattr(config, "video_size", None) or [None]
        self.n_frames: int | None = getattr(config, "num_frames", video_size[0])
        sizes = filter(None, dict(self._processor.size or {}).values())
        self.image_size: int = min(sizes, default=_DEFAULT_IMAGE_SIZE)
        mismatched_keys = {key for key, _, _ in loading_info["mismatched_keys"]}
        self._check_reproducible({*loading_info["missing_keys"], *mismatched_keys})

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Return a unit vector for each uint8 RGB frame in (N, H, W, 3).

        For a video encoder, N is ``n_frames``, and each vector ends with that of the whole video.
        """
        import torch

        inputs = self._processor(
            list(frames), return_tensors="pt", input_data_format="channels_last"
        )
        pixels = inputs["pixel_values"].to(self._network.device)
        with torch.inference_mode():
            outputs = self._run_network(pixels.reshape(-1, *pixels.shape[-3:]))
        blocks = [normalize_l2(output.cpu().numpy(), 1) for output in outputs]
        blocks = [np.broadcast_to(block, (len(frames), block.shape[1])) for block in blocks]
        return normalize_l2(np.hstack(blocks), 1)

    def _check_reproducible(self, unloaded_keys: set[str]) -> None:
        """Raise a ValueError if the features depend on unloaded weights or on random numbers.

        transformers initializes unloaded weights randomly. They are set to NaN, which reaches the
        features only if they are used; ViT's pooler, for example, is often absent but unused.
        """
        for key, tensor in self._network.state_dict().items():
            if key in unloaded_keys and tensor.is_floating_point():
                tensor.fill_(np.nan)
        shape = self.n_frames or _PROBE_FRAME_COUNT, self.image_size, self.image_size, 3
        frames = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        features = self(frames)
        if unloaded_keys and np.isnan(features).any():
            raise ValueError(
                "its features depend on weights that would be initialized randomly. Missing from "
                f"its files, or of the wrong shape: {format_list(sorted(unloaded_keys))}."
            )
        if np.linalg.norm(features - self(frames), axis=1).max() > _MAX_ROUNDING_ERROR:
            raise ValueError(
                "its features are not deterministic. If it masks random patches, as ViT-MAE does, "
                'set "mask_ratio" to 0 in the config.json of a local copy.'
            )

    def _run_network(self, pixels: Any) -> list[Any]:
        """Return tensors that have one row per frame, or one row for the whole video."""
        network = self._network
        if hasattr(network, "mit"):  # X-CLIP's multi-frame integration transformer.
            frames = network.vision_model(pixel_values=pixels).pooler_output
            return [frames, network.mit(network.visual_projection(frames)[None]).pooler_output]
        if self.n_frames is not None:
            return [network(pixel_values=pixels[None]).last_hidden_state.mean(1)]
        states = getattr(network, "vision_model", network)(pixel_values=pixels).last_hidden_state
        if states.ndim == 4:  # The feature maps of a convolutional network.
            return [states.mean((2, 3))]
        return [states[:, 0], states[:, 1:].mean(1)]  # The class token, and the mean patch token.


def load_encoder(directory: Path, revision: str, device: str) -> NetworkEncoder:
    """Return the network in ``directory``. It is loaded once per process and ``revision``."""
    with _LOAD_LOCK:
        return _load_cached_encoder(directory, revision, device)


@lru_cache(maxsize=2)
def _load_cached_encoder(directory: Path, revision: str, device: str) -> NetworkEncoder:
    try:
        return NetworkEncoder(directory, device)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            f"The network in {directory} is not a usable image or video encoder: {error}"
        ) from error


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """Suppress progress bars, and the report on unused weights such as classification heads."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    had_progress_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()
