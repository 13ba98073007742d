"""The papers' experiments on pattern learning: planted bars, and the flow's patterns."""

import numpy as np
from common import print_header, print_row
from matplotlib.figure import Figure
from scipy import ndimage, signal

from sklearn_vnmf import OpticalFlowVNMF, VNMFPatterns
from sklearn_vnmf.datasets import make_bars
from sklearn_vnmf.decomposition.energy_terms import merge_signs
from sklearn_vnmf.plotting import PatternDisplay

METHODS = {
    "sparse coding": {"signs": "signed"},
    "VNMF1": {"signs": "strict", "inhibition": 0},
    "VNMF2": {"signs": "weak", "inhibition": 0},
    "VNMF1 + Ep": {"signs": "strict", "inhibition": 0.5},
    "VNMF2 + Ep": {"signs": "weak", "inhibition": 0.5},
}


def compute_peak_correlation(bar, pattern):
    """Return the normalized cross-correlation at the best spatial shift."""
    norms = np.linalg.norm(pattern) * np.linalg.norm(bar)
    return signal.correlate(pattern, bar)[..., 1].max() / (norms + 1e-12)


def recovers_all_bars(patterns, bars):
    """Return whether each bar has a correlation above 0.95 with one of ``patterns``."""
    patterns = patterns if patterns.shape[3] == 2 else merge_signs(patterns)
    return all(any(compute_peak_correlation(bar, w) > 0.95 for w in patterns) for bar in bars)


def report_planted_bars(image_path):
    """Reproduce figure 1 of the ESANN paper. The image shows the patterns of seed 0."""
    print_header("Bars", "Seeds of 10 that recover all", "Activations per field", "Relative error")
    figure = Figure((5, 6.5), layout="constrained")
    for ax, (name, parameters) in zip(figure.subplots(len(METHODS)), METHODS.items(), strict=True):
        n_recovered, activation_counts, errors = 0, [], []
        for seed in reversed(range(10)):
            fields, bars = make_bars(random_state=seed)
            model = VNMFPatterns(4, 9, response="sparse", random_state=seed, **parameters)
            activations = model.fit_transform([fields])
            residual = model.inverse_transform(activations)[0, 0] - fields
            n_recovered += recovers_all_bars(model.components_, bars)
            activation_counts.append(np.sum(activations[0, 0][:] > 0) / len(fields))
            errors.append(np.linalg.norm(residual) / np.linalg.norm(fields))
        print_row(name, n_recovered, np.mean(activation_counts), np.mean(errors))
        PatternDisplay(model.components_).plot(ax).ax_.set_title(name, size=10)
    if image_path:
        figure.savefig(image_path, dpi=70)


def report_flow_patterns(cropped):
    """Reproduce section 4.4.3: learn on half the clips, and measure the warping error on others."""
    pairs = [clip[len(clip) // 2 : len(clip) // 2 + 2] for clip in cropped[:, 0]]
    train, test = pairs[::2], pairs[1 :: 2 * (len(pairs) // 24 + 1)]
    designed_patterns = OpticalFlowVNMF(solver="mu").fit(train).components_
    learning = {"patterns": "learned", "n_epochs": 100, "random_state": 0}
    models = {
        "one designed": OpticalFlowVNMF(solver="mu", patterns=designed_patterns[:1]),
        "one learned": OpticalFlowVNMF(solver="mu", n_components=1, **learning),
        "five designed": OpticalFlowVNMF(solver="mu"),
        "five learned": OpticalFlowVNMF(solver="mu", n_components=5, **learning),
    }
    print_header("Flow patterns", "Brightness error relative to zero flow")
    for name, model in models.items():
        flows = model.fit(train).transform(test)[:, 0]
        errors = []
        for (first, second), flow in zip(test, flows, strict=True):
            coordinates = np.indices(first.shape) + np.moveaxis(flow[0], -1, 0)[::-1]
            warped = ndimage.map_coordinates(second, coordinates, order=1, mode="nearest")
            errors.append([np.sum((image - first) ** 2) for image in (warped, second)])
        print_row(name, np.divide(*np.sum(errors, 0)))
