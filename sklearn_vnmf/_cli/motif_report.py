"""The HTML report of discover: examples, durations, transitions and usage of the motifs."""

import base64
import os
from collections.abc import Sequence
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np

from .. import __version__
from .._utils import progress
from ..clips.clip import Clip
from ..features.egocentric import compute_kinematic_features
from ..io.paths import strip_common_directory
from ..plotting._base import escape_mathtext
from ..segmentation.motif_clustering import MotifClustering
from ..timelines.colors import get_label_color
from ..timelines.intervals import compute_label_indicators
from ..timelines.segments import UNSCORED, Segment, Timeline
from .motif_examples import Bout, render_example, select_examples
from .report import render_image, render_page

_EXAMPLES_PER_MOTIF, _MAX_EXAMPLES = 6, 300
_MAX_NAMED_RECORDINGS, _MAX_NAME_LENGTH = 60, 40  # On the axis of the usage plot.
_STYLE = """<style>
.motif { border-top: 1px solid #ddd; padding-bottom: .6rem; content-visibility: auto;
         contain-intrinsic-size: auto 16rem }
.motif h3 { margin: .7rem 0 0; padding-left: .5rem; border-left: .6rem solid }
.motif p { margin: .1rem 0 .4rem; color: #555; font-size: .9rem }
.examples { display: grid; grid-template-columns: repeat(auto-fill, minmax(9rem, 1fr)); gap: .5rem }
.examples figure { margin: 0; min-width: 0 }  .examples img { width: 100%; display: block }
.examples figcaption { display: flex; gap: .3rem; font-size: .75rem; color: #555;
                       white-space: nowrap }
.examples span { overflow: hidden; text-overflow: ellipsis }
</style>"""
_INSTRUCTIONS = (
    "Write a name for each motif that you recognize in <code>names.csv</code>. Motifs with the "
    "same name are merged. The name <code>background</code> means none of your behaviours, and a "
    "motif without a name is not scored. Then, in the directory of this report, run"
    "</p><blockquote><code>sklearn-vnmf name-motifs timelines.csv names.csv -o labels.csv</code>"
    "</blockquote><p>The examples are the most typical bouts, so other bouts are less clear. They "
    "play in real time. A yellow line traces the path of a subject that travels."
)


def render_motif_report(
    clustering: MotifClustering,
    clips: Sequence[Clip],
    crops: Sequence[Clip],
    timelines: Sequence[Timeline],
    verbose: bool,
) -> str:
    """Return the page for the ``timelines`` of ``clips``, whose subjects are in ``crops``."""
    labels = clustering.classes_.tolist()
    bouts: dict[str, list[Bout]] = {label: [] for label in labels}
    seconds = np.zeros((len(clips), len(labels)))
    for index, timeline in enumerate(timelines):
        for segment in timeline:
            if segment.label in bouts:
                bouts[segment.label].append(Bout(index, segment))
                seconds[index, labels.index(segment.label)] += segment.end - segment.start

    sections = []
    names = strip_common_directory([os.path.abspath(clip.name) for clip in clips])
    kinematics = _describe_kinematics(crops, timelines, labels)
    count = min(_EXAMPLES_PER_MOTIF, _MAX_EXAMPLES // len(labels))
    centres = clustering.cluster_centers_
    nearest = (centres @ centres.T - 3 * np.eye(len(labels))).argmax(1)
    with progress.report_progress("Writing the report", len(labels), verbose) as work:
        for index, (label, members) in enumerate(bouts.items()):
            text, figures = "No bouts in these recordings.", []
            if members:
                text = _describe_motif(members, seconds[:, index] / seconds.sum())
                text += kinematics.get(label, "")
                figures = [
                    _render_figure(names[i], clips[i], crops[i], segment)
                    for i, segment in select_examples(members, count)
                ]
            sections.append(_render_motif(label, text, labels[nearest[index]], figures))
            work.advance()
    return render_page(
        _STYLE,
        f"<p>{_describe_recordings(timelines, len(labels))}</p><p>{_INSTRUCTIONS}</p>",
        "<h2>Examples</h2>",
        *sections,
        _render_durations(bouts),
        _render_transitions(timelines, labels),
        _render_usage(seconds, labels, names),
        f"<p>sklearn-vnmf {__version__}, seed {clustering.random_state}.</p>",
        heading="Motifs",
    )


def _describe_recordings(timelines: Sequence[Timeline], n_motifs: int) -> str:
    segments = [segment for timeline in timelines for segment in timeline]
    total = sum(end - start for start, end, *_ in segments)
    empty, unscored = (
        sum(end - start for start, end, label, _ in segments if label == excluded) / total
        for excluded in (None, UNSCORED)
    )
    noun = "recording" if len(timelines) == 1 else "recordings"
    return (
        f"{n_motifs} motifs in {len(timelines)} {noun} of {total / 60:.1f} minutes in all. The "
        f"arena is empty for {empty:.0%} of that time, and {unscored:.0%} is not scored."
    )


def _describe_motif(bouts: Sequence[Bout], fractions: np.ndarray) -> str:
    """Describe a motif that takes ``fractions`` of all motifs' time in each recording."""
    median = np.median([bout.duration for bout in bouts])
    text = f"{fractions.sum():.1%} of the time. Bouts: {len(bouts)}, median {median:.1f} s."
    if len(fractions) > 1:
        text += (
            f" In {np.count_nonzero(fractions)} of {len(fractions)} recordings, with at most "
            f"{fractions.max() / fractions.sum():.0%} of its time in one."
        )
    return text


def _describe_kinematics(
    crops: Sequence[Clip], timelines: Sequence[Timeline], labels: list[str]
) -> dict[str, str]:
    """Describe the median speed and angular velocity of each motif, if a body was tracked."""
    rates, indicators = [], []
    for cropped, timeline in zip(crops, timelines, strict=True):
        if cropped.description.angles is None or cropped.description.poses is None:
            return {}
        seconds = cropped.seconds()
        rates.append(np.sinh(compute_kinematic_features(cropped.description.poses, seconds)[0]))
        indicators.append(compute_label_indicators(timeline, labels, seconds))
    texts, all_rates = {}, np.vstack(rates)
    for label, is_active in zip(labels, np.vstack(indicators).T, strict=True):
        if is_active.any():
            speed, radians = np.median(all_rates[is_active], 0)
            texts[label] = (
                f" Moves {speed:.1f} body lengths/s, and turns {np.degrees(abs(radians)):.0f}°/s "
                f"{'clockwise' if radians > 0 else 'anticlockwise'}."
            )
    return texts


def _render_motif(label: str, text: str, similar_label: str, figures: list[str]) -> str:
    if similar_label != label:
        text += (
            f' Most similar to <a href="#{similar_label.replace(" ", "-")}">{similar_label}</a>.'
        )
    return (
        f'<section class="motif" id="{label.replace(" ", "-")}">'
        f'<h3 style="border-color: {get_label_color(label)}">{label}</h3><p>{text}</p>'
        f'<div class="examples">{"".join(figures)}</div></section>\n'
    )


def _render_figure(name: str, clip: Clip, cropped: Clip, segment: Segment) -> str:
    data = base64.b64encode(render_example(clip, cropped, segment)).decode()
    minutes, seconds = divmod(round(segment.start), 60)
    description = escape(f"{name}, {segment.start:.1f} to {segment.end:.1f} s")
    return (
        f'<figure title="{description}">'
        f'<img alt="{description}" src="data:image/webp;base64,{data}">'
        f"<figcaption>{minutes}:{seconds:02} <span>{escape(name)}</span></figcaption></figure>"
    )


def _render_durations(bouts: dict[str, list[Bout]]) -> str:
    def draw_axes(ax: Any) -> None:
        durations = [[bout.duration for bout in members] for members in bouts.values()]
        ax.boxplot(durations, flierprops={"marker": "."}, medianprops={"color": "black"})
        _label_motif_axis(ax.xaxis, len(bouts), first=1)
        ax.set(yscale="log", xlabel="Motif", ylabel="Seconds")
        ax.yaxis.set_major_formatter("{x:g}")

    return f"<h2>Durations</h2>{render_image(draw_axes, (10, 3.5), 'Box plot of bout durations')}"


def count_transitions(timelines: Sequence[Timeline], labels: Sequence[str]) -> np.ndarray:
    """Return how often a bout of the column's label directly follows one of the row's."""
    indices = {label: index for index, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)))
    for timeline in timelines:
        for previous, following in pairwise(timeline):
            if previous.label in indices and following.label in indices:
                counts[indices[previous.label], indices[following.label]] += 1
    return counts


def _render_transitions(timelines: Sequence[Timeline], labels: list[str]) -> str:
    def draw_axes(ax: Any) -> None:
        _draw_row_fractions(
            ax, count_transitions(timelines, labels), "Fraction of the row's transitions"
        )
        _label_motif_axis(ax.yaxis, len(labels))
        ax.set(xlabel="Next motif", ylabel="Motif")

    return f"<h2>Transitions</h2>{render_image(draw_axes, (8, 6.5), 'Transition matrix')}"


def _render_usage(seconds: np.ndarray, labels: list[str], names: list[str]) -> str:
    def draw_axes(ax: Any) -> None:
        _draw_row_fractions(ax, seconds, "Fraction of the time")
        ax.set(xlabel="Motif", ylabel="Recording")
        if len(names) <= _MAX_NAMED_RECORDINGS:
            texts = [escape_mathtext(name[-_MAX_NAME_LENGTH:]) for name in names]
            ax.set_yticks(range(len(names)), texts, size=8)

    height = 2 + 0.2 * min(len(names), _MAX_NAMED_RECORDINGS)
    note = "A motif of only one among many recordings may be an individual or a scene."
    image = render_image(draw_axes, (10, height), "Usage of the motifs in each recording")
    return f"<h2>Usage</h2><p>{note}</p>{image}"


def _draw_row_fractions(ax: Any, values: np.ndarray, legend: str) -> None:
    """Draw a matrix with a column for each motif, normalized to a sum of 1 in each row."""
    fractions = values / np.maximum(values.sum(1, keepdims=True), 1e-9)
    image = ax.imshow(fractions, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, label=legend)
    _label_motif_axis(ax.xaxis, values.shape[1])


def _label_motif_axis(axis: Any, n_motifs: int, first: int = 0) -> None:
    """Label at most 30 of the positions from ``first`` with the numbers of their motifs."""
    indices = np.arange(0, n_motifs, -(-n_motifs // 30))
    axis.set_ticks(first + indices, indices + 1)
