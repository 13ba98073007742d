"""The sections of the HTML report that only an evaluation of recordings has."""

from functools import partial
from html import escape
from typing import Any

import numpy as np

from ..plotting import BlandAltmanDisplay, DurationDisplay, EthogramDisplay, ReliabilityDisplay
from ..plotting._base import escape_mathtext
from .recording_scores import RecordingScores, format_category
from .report import blocks_to_html, render_display, render_image

_MIN_PRECISE_RECORDINGS = 30  # Below this, the report calls the limits of agreement imprecise.


def render_statistics(scores: RecordingScores) -> str:
    """Render the confusion matrix, the reliability diagram and the agreement of durations."""
    return _render_confusion(scores) + _render_reliability(scores) + _render_durations(scores)


def render_ethograms(scores: RecordingScores) -> str:
    """Render each recording's ethogram."""
    section, dataset = "<h2>Ethograms</h2>", scores.dataset
    for name, *timelines in zip(dataset.names, dataset.timelines, scores.predicted, strict=True):
        section += f"<h3>{escape(name)}</h3>{render_display(EthogramDisplay(*timelines), name)}"
    return section


def _render_confusion(scores: RecordingScores) -> str:
    size = min(3.5 + 0.4 * len(scores.categories), 14)
    image = render_image(partial(_draw_confusion, scores), (size, size), "Confusion matrix")
    return f"<h2>Confusion matrix</h2>{image}{blocks_to_html(scores.tabulate_confusion())}"


def _draw_confusion(scores: RecordingScores, ax: Any) -> None:
    """Draw the seconds, shaded by their fraction of the row so that rare behaviours are visible."""
    names = np.array([escape_mathtext(format_category(category)) for category in scores.categories])
    is_annotated = scores.confusion.any(1)
    seconds = scores.confusion[is_annotated]
    fractions = seconds / seconds.sum(1, keepdims=True)
    ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(seconds):
        color = "white" if fractions[row, column] > 0.5 else "black"
        text = f"{seconds[row, column]:.{0 if seconds[row, column] >= 100 else 1}f}"
        ax.text(column, row, text, ha="center", va="center", color=color, size=9)
    ax.set_xticks(range(len(names)), names, rotation=90)
    ax.set_yticks(range(len(seconds)), names[is_annotated])
    ax.set(xlabel="Predicted", ylabel="Annotated", title="Seconds, shaded by fraction of the row")


def _render_reliability(scores: RecordingScores) -> str:
    display = ReliabilityDisplay(scores.dataset.timelines, scores.predicted)
    note = (
        "Predicted bouts are binned by confidence and weighted by duration; background and "
        "UNSCORED time are excluded. Points below the diagonal are overconfident."
    )
    blocks: list[Any] = [[note]]
    if rows := list(zip(*scores.reliability[:3], strict=True)):
        blocks.append([("mean confidence", "fraction correct", "seconds"), *rows])
    image = render_display(display, "Reliability diagram")
    return f"<h2>Reliability of the confidences</h2>{image}{blocks_to_html(blocks)}"


def _render_durations(scores: RecordingScores) -> str:
    dataset, blocks = scores.dataset, scores.tabulate_durations()
    if len(dataset.clips) < _MIN_PRECISE_RECORDINGS:
        blocks.append([f"From {len(dataset.clips)} recordings, the limits are rough estimates."])
    if len(set(dataset.groups)) < len(dataset.clips):
        blocks.append(["Recordings are treated as independent, although some share a group."])
    if scores.unscored_fraction:
        note = (
            "In the table and the Bland-Altman plots, bouts in predicted UNSCORED time count as "
            "missed. The first plot excludes that time."
        )
        blocks.append([note])
    images = [render_display(DurationDisplay(dataset.timelines, scores.predicted), "Durations")]
    images.append("<br>")
    for row in scores.duration_agreement:
        label = row["label"]
        display = BlandAltmanDisplay(row["true_seconds"], row["predicted_seconds"], label=label)
        images.append(render_display(display, f"Bland-Altman plot of {label}"))
    return f"<h2>Time in each behaviour</h2>{blocks_to_html(blocks)}{''.join(images)}"
