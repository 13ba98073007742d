"""Generate the figures in _static from simulated data."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import sklearn_vnmf as sv
from sklearn_vnmf import plotting

OUTPUT_DIRECTORY = Path(__file__).parent / "_static"


def save_figure(figure, name):
    figure.savefig(OUTPUT_DIRECTORY / f"{name}.png", dpi=90, metadata={"Software": None})


def plot_decomposition():
    """Plot a field of planted bars, and its decomposition into patterns and activations."""
    fields, _ = sv.datasets.make_bars()
    model = sv.VNMFPatterns(4, 9, inhibition=0.5, response="sparse", random_state=0).fit([fields])
    activations = model.transform([fields])[0, 0]
    frame = np.count_nonzero(activations[:] > 0.5, (1, 2, 3)).argmax()
    figure, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
    plotting.FlowDisplay(fields[frame]).plot(axes[0]).ax_.set_title("Flow field")
    plotting.PatternDisplay.from_estimator(model, n_columns=2, ax=axes[1])
    axes[1].set_title("Learned patterns")
    plotting.ActivationDisplay(activations[frame]).plot(axes[2]).ax_.set_title("Activations")
    save_figure(figure, "parts")


def plot_pipeline():
    """Plot one clip's crop window and flow, the patterns of each stream, and its explanation."""
    actions = ["box", "jack", "run", "walk"]
    clips, y, _ = sv.datasets.make_actions(6, actions=actions, frame_shape=(144, 192))
    model = sv.make_two_stream(random_state=0).fit(clips[:20], y[:20])
    clip, streams = clips[21], model["streams"]

    figure, axes = plt.subplots(1, 3, figsize=(9, 2.8), layout="constrained")
    cropped = model["crop"].transform([clip])[0, 0]
    plotting.TrackDisplay.from_estimator(model["crop"], clip, ax=axes[0])
    axes[1].imshow(cropped[20], cmap="gray")
    axes[1].set(xticks=[], yticks=[])
    plotting.FlowDisplay.from_estimator(streams["motion"]["front"], cropped, frame=20, ax=axes[2])
    for ax, title in zip(axes, ["Crop window", "Cropped frame", "Optical flow"], strict=True):
        ax.set_title(title)
    save_figure(figure, "window")

    figure, axes = plt.subplots(2, 2, figsize=(10, 6), height_ratios=(2, 4), layout="constrained")
    stream_names = ["motion", "form", "boundaries", "change"]
    for ax, name in zip(axes.flat, stream_names, strict=True):
        plotting.PatternDisplay.from_estimator(streams[name]["patterns"], ax=ax).ax_.set_title(name)
    save_figure(figure, "patterns")
    save_figure(plotting.ExplanationDisplay.from_estimator(model, clip).figure_, "explanation")
    examples = plotting.PatternDisplay.from_examples(model, clips, y, n_patterns=1)
    save_figure(examples.figure_, "pattern_examples")


def plot_ethogram():
    """Plot an unseen subject's recording, with the prediction above the annotation."""
    recordings, timelines, _ = sv.datasets.make_recordings(5, seconds=60)
    model = sv.make_segmenter(random_state=0).fit(recordings[:4], timelines[:4])
    (predicted,) = model.predict(recordings[4:])
    figure, (top, bottom) = plt.subplots(
        2, figsize=(9, 3.4), height_ratios=(1, 2), layout="constrained"
    )
    midpoints = [(start + end) / 2 for start, end, *_ in timelines[4]]
    frame_indices = np.searchsorted(recordings[4].seconds(), midpoints[:7])
    top.imshow(np.hstack(list(recordings[4][frame_indices])), cmap="gray")
    top.set_axis_off()
    plotting.EthogramDisplay(timelines[4], predicted).plot(bottom)
    save_figure(figure, "ethogram")


if __name__ == "__main__":
    plot_decomposition()
    plot_pipeline()
    plot_ethogram()
