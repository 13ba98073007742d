"""The colour of a label in figures and videos."""

import hashlib
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from .labels import make_label_key

# The ranges in CIELCh. They exclude greys, and colours that are too light on a white background.
_LIGHTNESS_RANGE = 38, 78
_CHROMA = 62
_HASH_SALT = "217"  # Chosen so that common names of behaviours get dissimilar colours.
# The increment of (hue, lightness) per number: the R2 low-discrepancy sequence.
_R2_INCREMENT = np.array([0.7548776662, 0.5698402910])


def get_label_color(label: Any, colors: Mapping[Any, Any] | None = None) -> str:
    """Return the colour of a behaviour in every display and labelled video.

    The colour is a hash of the label's name, so it does not depend on which other labels occur,
    on their order or on the process. It is never grey. Labels that differ only in a trailing
    number, such as ``"motif 1"`` and ``"motif 2"``, get colours that are far apart. Two unrelated
    names can get similar colours; ``colors`` overrides them.

    Parameters
    ----------
    label : str or number
        The behaviour. Case and surrounding whitespace are ignored, as in the metrics.
    colors : dict, default=None
        A matplotlib colour for each label that should not have its default colour.

    Returns
    -------
    str
        The colour as ``"#rrggbb"``.

    See Also
    --------
    EthogramDisplay : Draws bouts in these colours.

    Examples
    --------
    >>> from sklearn_vnmf.plotting import get_label_color
    >>> get_label_color("groom"), get_label_color("groom", {"groom": "teal"})
    ('#00c9ff', '#008080')
    """
    from matplotlib.colors import to_hex  # Slow to import.
    from skimage.color import lab2rgb, lch2lab

    key = _make_color_key(label)
    for other_label, color in (colors or {}).items():
        if _make_color_key(other_label) == key:
            return to_hex(color)
    prefix = re.sub(r"\d{1,9}$", "", key)
    number = int(key.removeprefix(prefix) or 0)
    digest = hashlib.sha256((_HASH_SALT + prefix).encode(errors="replace")).digest()
    offset = np.frombuffer(digest, "<u4", count=2) / 2**32
    hue, relative_lightness = (offset + number * _R2_INCREMENT) % 1
    lightness = np.interp(relative_lightness, (0, 1), _LIGHTNESS_RANGE)
    return to_hex(lab2rgb(lch2lab([lightness, _CHROMA, math.tau * hue])))


def get_subject_color(index: int) -> str:
    """Return the colour in which videos draw the subject at ``index`` of its tracks."""
    return get_label_color(f"subject {index}")


def _make_color_key(label: Any) -> str:
    """Return the key of ``label``; equal numbers, such as 1 and 1.0, have the same key."""
    is_whole_float = isinstance(label, float | np.floating) and label.is_integer()
    return make_label_key(int(label) if is_whole_float else label)
