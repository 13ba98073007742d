"""Classical multidimensional scaling (classical MDS), with its out-of-sample projection."""

import numpy as np

from .._utils.linalg import normalize_l2


def compute_mds_projection(distances: np.ndarray) -> np.ndarray:
    """Return the matrix that maps centred squared distances to classical MDS coordinates.

    ``distances`` holds the squared distances between the reference points. Axes with negative or
    negligible eigenvalues are dropped, and the largest entry of each axis is made positive.
    """
    means = distances.mean(0)
    double_centred = distances - means - means[:, None] + means.mean()
    eigenvalues, eigenvectors = np.linalg.eigh(-double_centred / 2)
    retained = np.flatnonzero(eigenvalues > max(1e-4 * eigenvalues[-1], 1e-9))[::-1]
    if not len(retained):
        return np.zeros((len(distances), 1))
    axes = eigenvectors[:, retained] / np.sqrt(eigenvalues[retained])
    largest_entries = axes[np.abs(axes).argmax(0), np.arange(len(retained))]
    return axes * np.sign(largest_entries)


def project_distances(
    distances: np.ndarray, mean_distances: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    """Convert squared distances to the reference points to float32 coordinates of unit norm."""
    coordinates = (mean_distances - distances) @ axes
    return normalize_l2(coordinates, 1).astype(np.float32)
