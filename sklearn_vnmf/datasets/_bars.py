"""Vector fields made of moving bars, as in section 3 of the ESANN paper."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar


def make_bars(
    n_fields: int = 100, *, size: int = 24, length: int = 7, random_state: Any = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Make flow fields that are each the sum of two of four bars, at random positions.

    The vertical bars move right and left, and the horizontal bars down and up, by one pixel.

    Parameters
    ----------
    n_fields : int, default=100
        Number of fields.
    size : int, default=24
        Height and width of a field.
    length : int, default=7
        Length of a bar, which is one pixel thick.
    random_state : int, RandomState instance or None, default=0
        Controls the choice and the positions of the bars.

    Returns
    -------
    fields : ndarray of shape (n_fields, size, size, 2)
        Signed flow. Pass ``[fields]`` to a stage, as one clip.
    bars : ndarray of shape (4, length, length, 2)
        The planted bars.

    See Also
    --------
    sklearn_vnmf.VNMFPatterns : Recovers the bars from the fields.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import make_bars
    >>> fields, bars = make_bars()
    >>> fields.shape, bars.shape
    ((100, 24, 24, 2), (4, 7, 7, 2))
    """
    check_scalar(n_fields, "n_fields", Integral, min_val=1)
    check_scalar(size, "size", Integral, min_val=1)
    check_scalar(length, "length", Integral, min_val=1, max_val=size)
    rng = check_random_state(random_state)
    bars = np.zeros((4, length, length, 2), np.float32)
    bars[:2, :, length // 2, 0] = bars[2:, length // 2, :, 1] = [[1], [-1]]
    fields = np.zeros((n_fields, size, size, 2), np.float32)
    for field in fields:
        for bar in bars[rng.choice(4, 2, replace=False)]:
            y, x = rng.randint(size - length + 1, size=2)
            field[y : y + length, x : x + length] += bar
    return fields, bars
