"""Horizontal reflection of patterns and of pooled features."""

import numpy as np

from .energy_terms import normalize_patterns

#: For each channel type, the sign that a reflection applies to each channel; None if all are +1.
MIRROR_SIGNS: dict[str, tuple[int, ...] | None] = {
    "grey": None,
    "rgb": None,
    "differences": None,
    "vector": (-1, 1),
    "vector derivatives": (1, -1, -1, 1),
}


def can_mirror(channels: str, signs: str) -> bool:
    """Return whether reflection is defined for this channel type and ``signs`` setting."""
    return channels in MIRROR_SIGNS and (MIRROR_SIGNS[channels] is None or signs != "none")


def make_mirror_pairs(n_patterns: int) -> tuple[int, ...]:
    """Return the index of each pattern's mirror image. An unpaired last pattern is symmetric."""
    return tuple(min(j ^ 1, n_patterns - 1) for j in range(n_patterns))


def mirror_fields(fields: np.ndarray, channels: str) -> np.ndarray:
    """Reflect fields or patterns (N, H, W, C) horizontally. Their signs may be split."""
    flipped, signs = fields[:, :, ::-1], MIRROR_SIGNS[channels]
    if signs is None:
        return flipped
    if fields.shape[3] == len(signs):
        return flipped * np.array(signs, fields.dtype)
    is_negated = np.repeat(signs, 2) < 0
    return flipped[..., np.arange(fields.shape[3]) ^ is_negated]


def interleave_mirror_images(patterns: np.ndarray, n_total: int, channels: str) -> np.ndarray:
    """Insert each pattern's mirror image after it. If ``n_total`` is odd, merge the last pair."""
    pairs = np.stack([patterns, mirror_fields(patterns, channels)], 1)
    interleaved = pairs.reshape(-1, *patterns.shape[1:])
    if n_total % 2:
        interleaved[-2] = normalize_patterns(interleaved[-2:-1] + interleaved[-1:])[0]
    return interleaved[:n_total]


def blend_with_mirror(roots: np.ndarray, pairs: tuple[int, ...], weight: float) -> np.ndarray:
    """Return ``sqrt((1 - weight) * sums + weight * mirrored_sums)``.

    ``roots`` (T, rows, columns, J) holds the square roots of a clip's pooled sums, and ``pairs``
    the index of each pattern's mirror image.
    """
    sums = roots * roots
    blended = sums[:, :, ::-1].take(pairs, -1)
    blended *= weight
    blended += (1 - weight) * sums
    return np.sqrt(blended, out=blended)
