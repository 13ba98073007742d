"""Write displays as the panels of one image."""

import io
import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from .._utils.atomic_write import write_bytes_atomically
from ..plotting._base import Display

_DOTS_PER_INCH = 150
_MAX_SIDE_PIXELS = 8000


def write_panels(path: str, displays: Sequence[Display]) -> None:
    """Draw ``displays`` on a nearly square grid, in the format of the suffix of ``path``."""
    column_count = math.ceil(math.sqrt(len(displays)))
    row_count = math.ceil(len(displays) / column_count)
    width, height = max(display._figure_size for display in displays)
    figure = Figure((width * column_count, height * row_count), layout="constrained")
    for number, display in enumerate(displays, 1):
        display.plot(figure.add_subplot(row_count, column_count, number))
    content = io.BytesIO()
    resolution = min(_DOTS_PER_INCH, _MAX_SIDE_PIXELS / max(figure.get_size_inches()))
    figure.savefig(content, format=Path(path).suffix[1:], dpi=resolution)
    write_bytes_atomically(path, content.getvalue())
