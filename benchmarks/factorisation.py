"""Speed of SparseNMF against scikit-learn's NMF, and scaling of SNNLDS with the frame count."""

import tracemalloc
import warnings

import numpy as np
from common import make_parser, measure_time, print_header, print_row
from sklearn.datasets import load_digits
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

from sklearn_vnmf import SNNLDS, FigureCrop, SparseNMF
from sklearn_vnmf.datasets import make_actions


def iter_matrices(rng):
    """Yield the name, the matrix and the number of components of each problem."""
    yield "digits", load_digits().data, 16
    low_rank = rng.random((5000, 20)) ** 3 @ rng.random((20, 500)) ** 3
    yield "planted", low_rank + 0.05 * rng.random((5000, 500)), 20
    crops = FigureCrop(32).fit_transform(make_actions()[0])[:, 0]
    yield "frames", np.concatenate([np.asarray(crop) for crop in crops]).reshape(-1, 1024), 40
    yield "noise", rng.random((1000, 200)), 10


def compare_with_nmf(X, n_components, seed):
    """Time fit_transform of NMF, and of SparseNMF with enough iterations to reach NMF's error."""
    nmf = NMF(n_components, random_state=seed)
    _, nmf_seconds = measure_time(nmf.fit_transform, X, repeat=2)
    model = SparseNMF(n_components, sparsity=0, tol=0, random_state=seed).fit(X)
    errors = np.sqrt(2 * model.energy_["reconstruction"]) * model.scale_
    model.set_params(max_iter=min(200, 1 + int(np.sum(errors > nmf.reconstruction_err_))))
    activations, seconds = measure_time(model.fit_transform, X, repeat=2)
    error = np.linalg.norm(X - activations @ model.components_)
    return nmf_seconds, seconds, seconds / nmf_seconds, error / nmf.reconstruction_err_


def report_nmf():
    warnings.simplefilter("ignore", ConvergenceWarning)
    print_header("Data", "Components", "NMF, s", "SparseNMF, s", "Time ratio", "Error ratio")
    for name, X, n_components in iter_matrices(np.random.default_rng(0)):
        results = [compare_with_nmf(X, n_components, seed) for seed in range(3)]
        print_row(f"{name}, {X.shape[0]} x {X.shape[1]}", n_components, *np.median(results, 0))


def report_snnlds():
    columns = "Iterations", "Fit, s", "ms per iteration", "Peak MiB, excluding the data"
    print_header("Frames x 784, 100 components", *columns)
    rng = np.random.default_rng(0)
    poses = rng.random((100, 784), np.float32) ** 4
    SNNLDS(2).fit([poses])  # Compiles the kernels.
    for n_clips in 60, 600:
        orders = (np.arange(100) + rng.integers(100, size=(n_clips, 1))) % 100
        clips = [poses[order] + 0.1 * rng.random((100, 784), np.float32) for order in orders]
        tracemalloc.start()
        model, seconds = measure_time(SNNLDS(100, random_state=0).fit, clips)
        peak_mib = tracemalloc.get_traced_memory()[1] // 2**20
        tracemalloc.stop()
        print_row(
            100 * n_clips, model.n_iter_, seconds, round(1000 * seconds / model.n_iter_), peak_mib
        )


SECTIONS = {"nmf": report_nmf, "snnlds": report_snnlds}

if __name__ == "__main__":
    for section in make_parser(__doc__, SECTIONS).parse_args().only:
        SECTIONS[section]()
