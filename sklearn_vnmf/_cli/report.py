"""Self-contained HTML reports, and the sections of that of evaluate."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import ConfusionMatrixDisplay

from .._utils.fonts import apply_font_fallback
from .._utils.introspection import list_estimators
from .._utils.pixels import rescale_intensity
from .._utils.sampling import sample_midpoint_indices
from ..clips.validation import as_clip
from ..datasets._clip_dataset import ClipDataset
from ..decomposition.vnmf import VNMFPatterns
from ..inspection.pattern_examples import find_pattern_examples
from ..model_selection.cross_fitting import Fold, take_rows
from ..plotting import ExplanationDisplay, PatternDisplay
from ..plotting._base import escape_mathtext, remove_ticks
from .formatting import Block, format_cell

_MAX_ILLUSTRATED_CLIPS = 24
_N_NEIGHBOURS = 2
_N_STRIP_FRAMES = 6
_EXAMPLES_SIZE = 10.5, 2.3  # Inches, for the patterns of one class.
# Reports on users' disks are recognized by these within their first bytes, so they must not change.
_DOCTYPE = "<!doctype html>"
_TITLE = "<title>sklearn-vnmf evaluation</title>"
_HEADER_BYTES = 256
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff; overflow-wrap: anywhere }
img { max-width: 100% }  h2, h3 { margin-top: 2.5rem }  figure { margin: .5rem 0 }
table { border-collapse: collapse; margin: 1.5rem 0 }
td, th { padding: .2rem .8rem; text-align: right }
td:first-child, th:first-child { text-align: left }  tr { border-bottom: 1px solid #ddd }
table { display: block; overflow-x: auto; overflow-wrap: normal }
details td, details th { text-align: left; vertical-align: top }
blockquote { margin: 1rem 0; padding: 1rem; background: #f4f4f4; user-select: all }
"""


def is_report_file(path: Path) -> bool:
    """Return whether this file is a report of any version of evaluate."""
    try:
        with open(path, "rb") as file:
            header = file.read(_HEADER_BYTES).decode(errors="replace")
    except OSError:
        return False
    return header.startswith(_DOCTYPE) and _TITLE in header


def render_page(*sections: str, heading: str = "Evaluation") -> str:
    """Return an HTML document of these sections."""
    return f"""{_DOCTYPE}
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>sklearn-vnmf {heading.lower()}</title><style>{_STYLE}</style>
<h1>{heading}</h1>
{"".join(sections)}
</html>
"""


def blocks_to_html(blocks: Sequence[Block]) -> str:
    """Render blocks as paragraphs and tables."""
    return "\n".join(
        _render_paragraph(block) if isinstance(block[0], str) else _render_table(block)
        for block in blocks
    )


def _render_paragraph(lines: Any) -> str:
    return f"<p>{'<br>'.join(map(escape, lines))}</p>"


def _render_table(table: Any) -> str:
    header, *rows = ([escape(format_cell(cell)) for cell in row] for row in table)
    body = "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows)
    return f"<table><tr><th>{'<th>'.join(header)}{body}</table>"


def render_image(
    draw: Callable[[Any], Any],
    size: tuple[float, float],
    description: str,
    image_format: str = "png",
) -> str:
    """Render what ``draw`` puts on axes of ``size`` inches as an embedded image."""
    from matplotlib.figure import Figure  # Slow to import.

    figure, file = Figure(size, layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The text of the page repeats every name.
        draw(figure.subplots())
        apply_font_fallback(figure)
        figure.savefig(file, format=image_format, dpi=90)
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/{image_format};base64,{data}">'


def render_display(display: Any, description: str) -> str:
    """Render a display as an embedded image with the alternative text ``description``."""
    return render_image(display.plot, display._figure_size, description)


def render_confusion_matrix(y: np.ndarray, predicted: np.ndarray) -> str:
    """Render the confusion matrix."""
    names = [escape_mathtext(name) for name in np.unique(y)]
    options = {"display_labels": names, "cmap": "Blues", "colorbar": False, "xticks_rotation": 90}
    size = min(3 + 0.3 * len(names), 14)
    image = render_image(
        lambda ax: ConfusionMatrixDisplay.from_predictions(y, predicted, ax=ax, **options),
        (size, size),
        "Confusion matrix",
    )
    return f"<h2>Confusion matrix</h2>{image}"


def render_patterns(model: Any) -> str:
    """Render the patterns of each stream of a default pipeline."""
    section = "<h2>First-layer patterns</h2><p>From the first fold. Hue encodes direction.</p>"
    for name, stream in model["streams"].transformer_list:
        for stage in list_estimators(stream):
            if not isinstance(stage, VNMFPatterns):
                continue
            display = PatternDisplay(stage.components_, channels=stage.channels_in_)
            image = render_display(display, f"Patterns of {name}")
            section += f"<h3>{escape(name)}</h3>{image}"
    return section


def render_pattern_examples(dataset: ClipDataset, fold: Fold) -> str:
    """Render the second-layer patterns of each class by patches of a fold's training clips."""
    clips, y = take_rows(dataset.clips, fold.train), dataset.y[fold.train]
    examples = find_pattern_examples(fold.model, clips, y, None, n_patterns=2, n_examples=4)
    section = (
        "<h2>Patterns by class</h2><p>The second-layer patterns of the first fold whose activation "
        "has the highest correlation r with each class. A panel shows three frames of the patch "
        "that excites the pattern most in one training clip, and names that clip's class.</p>"
    )
    for label, rows in groupby(examples, attrgetter("label")):
        display = PatternDisplay._from_pattern_examples(list(rows))
        section += render_image(
            display.plot, _EXAMPLES_SIZE, f"Patterns of the class {label}", "jpeg"
        )
    return section


def render_misclassification(dataset: ClipDataset, fold: Fold, row: int, n_rendered: int) -> str:
    """Render the occlusion attribution of a fold's test clip, and its nearest training clips.

    Only the heading is rendered once ``n_rendered`` reaches ``_MAX_ILLUSTRATED_CLIPS``.
    """
    names, y = dataset.names, dataset.y
    index = fold.test[row]
    features = fold.X_test[row : row + 1]
    predicted = fold.final_steps[-1].predict(features)[0]
    heading = f"{names[index]}: true class {y[index]}, predicted {predicted}"
    section = f"<h3>{escape(heading)}</h3>"
    if n_rendered >= _MAX_ILLUSTRATED_CLIPS:
        return section
    draw = partial(ExplanationDisplay.from_estimator, fold.model, dataset.clips[index])
    section += render_image(
        lambda ax: draw(ax=ax), ExplanationDisplay._figure_size, "Explanation", "jpeg"
    )
    distances = np.linalg.norm(fold.X_train - features, axis=1)
    neighbours = fold.train[distances.argsort()].tolist()
    same_class = [neighbour for neighbour in neighbours if y[neighbour] == y[index]]
    for neighbour in dict.fromkeys(neighbours[:_N_NEIGHBOURS] + same_class[:1]):
        rank = neighbours.index(neighbour) + 1
        caption = f"Nearest training clip {rank}: {names[neighbour]}, class {y[neighbour]}"
        draw_strip = partial(_draw_strip, dataset.clips[neighbour])
        strip = render_image(draw_strip, (9, 1.4), caption, "jpeg")
        section += f"<figure><figcaption>{escape(caption)}</figcaption>{strip}</figure>"
    return section


def _draw_strip(clip: Any, ax: Any) -> None:
    video = as_clip(clip).in_color()
    frames = video[sample_midpoint_indices(len(video), _N_STRIP_FRAMES)]
    remove_ticks(ax).imshow(rescale_intensity(np.hstack(list(frames))))


def render_misclassifications(sections: list[str]) -> str:
    """Join the results of :func:`render_misclassification` under one heading."""
    note = f"Up to {_MAX_ILLUSTRATED_CLIPS} show the occlusion attribution of the prediction."
    return f"<h2>Misclassified clips: {len(sections)}</h2><p>{note}</p>{''.join(sections)}"
