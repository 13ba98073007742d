"""Background estimation for one scene of a fixed camera. Frames are float32 (T, H, W)."""

import numpy as np
from scipy import ndimage

from .._utils.jit import jit_kernel
from .._utils.resampling import as_kernel_array
from .._utils.sampling import sample_uniform_indices
from .foreground import FOREGROUND_THRESHOLD, compute_weighted_median
from .frame_statistics import compute_row_medians

_MAX_KEYFRAMES, _MAX_CANDIDATES = 15, 120
_MIN_KEYFRAME_DISTANCE = 0.3  # Relative to the distance between the first two keyframes.
_FIT_PIXELS = 600  # Read by the illumination fit.
_IRLS_ITERATIONS = 4
_BLOCK_PIXELS = 512  # Whose basis values stay in the L1 cache.
_RIDGE = 0.02  # Keeps the fit determined on a uniform background.
_MIN_RESIDUAL_SCALE = 0.01  # Relative to the contrast.
_EXPOSURE_SECONDS = 3.0
_DARK_LEVEL = 0.02  # Relative to the brightest pixel. The ratio of darker pixels is mostly noise.
_MIN_EXPOSURE = 0.25  # Limits the amplification of noise.
_MIN_AGREEMENT = 0.6  # The fraction of the pixels in which a reference must match the scene.


def _compute_fit_stride(image: np.ndarray) -> int:
    """Return the stride along both axes that leaves about ``_FIT_PIXELS`` of ``image``."""
    return max(int(np.sqrt(image.size / _FIT_PIXELS)), 1)


def compute_exposures(frames: np.ndarray, fps: float) -> np.ndarray:
    """Return each frame's brightness relative to the scene's, as it changes slowly, as at dusk.

    It is the running median over time of the median ratio of the pixels to their temporal mean.
    """
    stride = _compute_fit_stride(frames[0])
    pixels = np.abs(frames[:, ::stride, ::stride]).reshape(len(frames), -1)
    means = pixels.mean(0)
    floor = _DARK_LEVEL * means.max() + 1e-9
    ratios = compute_row_medians((pixels + floor) / (means + floor))[:, 0]
    length = 2 * round(_EXPOSURE_SECONDS * fps / 2) + 1
    exposures = ndimage.median_filter(ratios, length, mode="nearest")
    return np.maximum(exposures, _MIN_EXPOSURE, dtype=np.float32)


def select_keyframes(frames: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the indices of dissimilar frames, each times its gain, by farthest-point sampling.

    A pose that is held for hours thus contributes as much as one that lasts for a second.
    """
    candidates = sample_uniform_indices(len(frames), _MAX_CANDIDATES)
    images = frames[candidates, ::2, ::2].reshape(len(candidates), -1) * gains[candidates, None]
    images = images - compute_row_medians(images - images[0])
    selected, distances, min_distance = [0], np.full(len(images), np.inf), 0.0
    while len(selected) < _MAX_KEYFRAMES:
        differences = np.abs(images - images[selected[-1]]) > 2 * FOREGROUND_THRESHOLD
        distances = np.minimum(distances, np.count_nonzero(differences, 1))
        if len(selected) == 1:
            min_distance = _MIN_KEYFRAME_DISTANCE * distances.max()
        if distances.max() <= min_distance:
            break
        selected.append(int(distances.argmax()))
    return candidates[np.union1d(selected, sample_uniform_indices(len(images), 3))]


@jit_kernel
def _fill_residuals(
    frames: np.ndarray, gains: np.ndarray, weights: np.ndarray, basis: np.ndarray, out: np.ndarray
) -> None:
    """Set ``out = gains[:, None] * frames - weights @ basis``, for flattened frames."""
    for start in range(0, frames.shape[1], _BLOCK_PIXELS):
        block = slice(start, start + _BLOCK_PIXELS)
        for t in range(len(frames)):
            pixels, residuals, gain = frames[t, block], out[t, block], gains[t]
            for x in range(len(residuals)):
                residuals[x] = gain * pixels[x]
            for k in range(len(basis)):
                values, weight = basis[k, block], weights[t, k]
                for x in range(len(residuals)):
                    residuals[x] -= weight * values[x]


def subtract_background(
    frames: np.ndarray, background: np.ndarray, gains: np.ndarray | None = None
) -> np.ndarray:
    """Return the frames minus the background, after fitting its illumination and shift to each.

    The model has a quadratic gain field, an offset and a first-order (Lucas-Kanade) shift. It is
    fitted by iteratively reweighted least squares with Cauchy weights. ``gains`` (T,) multiply the
    frames first.
    """
    height, width = background.shape
    y, x = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
    gains = np.ones(len(frames), np.float32) if gains is None else gains
    shadings = [background * field for field in (1, x, y, x * x, y * y, x * y)]
    gradients = [ndimage.sobel(background, axis) / 8 for axis in (0, 1)]
    basis = np.array([*shadings, np.ones_like(background), *gradients], np.float32)
    stride = _compute_fit_stride(background)
    design = basis[:, ::stride, ::stride].reshape(len(basis), -1).astype(float)
    products = (design[:, None] * design).reshape(-1, design.shape[1]).T
    targets = frames[:, ::stride, ::stride].reshape(len(frames), -1) * gains[:, None]
    targets -= background[::stride, ::stride].ravel()

    ridge = (_RIDGE + 1e-10 * np.vdot(design, design)) * np.eye(len(basis))
    levels = np.abs(design[0]) + 0.05
    errors = targets - compute_row_medians(targets / np.float32(levels)) * design[0]
    for _ in range(_IRLS_ITERATIONS):
        scales = 2 * compute_row_medians(np.abs(errors, dtype=np.float32)) + _MIN_RESIDUAL_SCALE
        weights = 1 / np.square(1 + np.square(errors / scales))
        grams = (weights @ products).reshape(len(frames), len(basis), -1) + ridge
        coefficients = np.linalg.solve(grams, ((weights * targets) @ design.T)[..., None])[..., 0]
        errors = targets - coefficients @ design
    coefficients[:, 0] += 1
    pixels = as_kernel_array(np.asarray(frames, np.float32)).reshape(len(frames), -1)
    residuals = np.empty_like(pixels)
    _fill_residuals(
        pixels, gains, np.float32(coefficients), basis.reshape(len(basis), -1), residuals
    )
    return residuals.reshape(frames.shape)


def align_reference(reference: np.ndarray, image: np.ndarray) -> np.ndarray | None:
    """Match the illumination of ``reference`` to ``image``; return None if it is another scene."""
    reference = reference * np.float32(np.abs(image).mean() / max(np.abs(reference).mean(), 1e-12))
    (residual,) = subtract_background(image[None], reference)
    is_match = np.mean(np.abs(residual) < FOREGROUND_THRESHOLD / 2) > _MIN_AGREEMENT
    return image - residual if is_match else None


def inpaint(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Fill ``mask`` by linear interpolation along rows, columns and diagonals.

    A line counts more the shorter it is and the better its two ends agree, so edges are continued.
    """
    if mask.all():
        return image
    padded = np.pad(np.where(mask, np.nan, image), 1, constant_values=np.nan)
    is_hole, pixels = np.pad(mask, 1), np.argwhere(mask) + 1
    sums, weight_sums = np.zeros((2, len(pixels)))
    for direction in np.array([(0, 1), (1, 0), (1, 1), (1, -1)]):
        distances = [_count_steps(is_hole, pixels, sign * direction) for sign in (1, -1)]
        first = padded[*(pixels + distances[0][:, None] * direction).T]
        second = padded[*(pixels - distances[1][:, None] * direction).T]
        lengths = np.sum(distances, 0)
        values = (first * distances[1] + second * distances[0]) / lengths
        values = np.where(np.isnan(values), np.fmax(first, second), values)  # At the image border.
        mismatches = np.nan_to_num(first - second, nan=2 * FOREGROUND_THRESHOLD)
        weights = np.isfinite(values) / lengths / (mismatches**2 + FOREGROUND_THRESHOLD**2) ** 2
        sums += weights * np.nan_to_num(values)
        weight_sums += weights
    result = image.copy()
    result[mask] = (sums + 1e-9 * image[~mask].mean()) / (weight_sums + 1e-9)
    return result


def _count_steps(is_hole: np.ndarray, pixels: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Return the number of steps in ``direction`` after which each pixel has left the hole."""
    counts = np.zeros(len(pixels), int)
    while (is_inside := is_hole[*(pixels + counts[:, None] * direction).T]).any():
        counts += is_inside
    return counts


def estimate_background(
    keyframes: np.ndarray,
    weights: np.ndarray,
    subject_mask: np.ndarray | None = None,
    reference: np.ndarray | None = None,
) -> np.ndarray:
    """Return the weighted median of the keyframes, whose illumination must be aligned.

    ``weights`` has a value per pixel of each keyframe. Within ``subject_mask``, the subject may be
    in all keyframes. There, only values count that are close to ``reference``, an earlier
    background, or to an inpainting if that is None or shows another scene. A ``reference``
    is ignored unless it changes the result by more than the threshold of the foreground.
    """
    background = compute_weighted_median(keyframes, weights)
    if subject_mask is None or not subject_mask.any():
        return background
    prior = None if reference is None else align_reference(reference, background)
    prior = np.zeros_like(background) if prior is None else prior
    prior = prior + inpaint(background - prior, subject_mask)  # Match it at the mask's boundary.
    subject_contrast = np.quantile(np.abs(keyframes[0] - prior)[subject_mask], 0.95)
    tolerance = max(subject_contrast / 2, FOREGROUND_THRESHOLD)
    similarity = np.exp(-np.square(np.square((keyframes - prior) / tolerance)))
    candidates = np.concatenate([keyframes, prior[None]])
    candidate_weights = np.concatenate([weights * similarity, np.full_like(prior[None], 0.3)])
    is_absorbed = subject_mask & (np.abs(background - keyframes[0]) < tolerance)
    corrected = np.where(
        is_absorbed, compute_weighted_median(candidates, candidate_weights), background
    )
    if reference is not None and np.abs(corrected - background).max() < FOREGROUND_THRESHOLD:
        return background
    # A subject adds edges to the image. If the prior does so instead, the mask was a ghost.
    filled = np.where(subject_mask, prior, background)
    is_ghost = _compute_total_variation(filled) > _compute_total_variation(background)
    return background if is_ghost else corrected


def _compute_total_variation(image: np.ndarray) -> float:
    return float(ndimage.gaussian_gradient_magnitude(image, 1).sum())
