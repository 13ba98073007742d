"""Single-threaded adapters for other libraries' convolutional sparse coding and learning.

Arrays have the shapes of reference.py. The fields are zero-padded, so that all libraries minimize
the same energy.
"""

import numpy as np
from reference import to_channels_first

from sklearn_vnmf.decomposition.convolution import pad_to_canvas
from sklearn_vnmf.decomposition.energy_terms import normalize_patterns

SPARSITY = 0.1


def _to_float32_planes(array):
    return to_channels_first(array).astype(np.float32, copy=False)


def _import_torch():
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    return torch


def _encode_with_sporco(fields, patterns, n_iter):
    from sporco import fft
    from sporco.admm.cbpdn import ConvBPDN

    fft.pyfftw_threads = 1
    options = {
        "MaxMainIter": n_iter,
        "RelStopTol": 0,
        "NonNegCoef": True,
        "NoBndryCross": True,
        "FastSolve": False,
    }
    signal = np.moveaxis(pad_to_canvas(fields, patterns.shape[1:3]), 0, -1)
    dictionary = np.moveaxis(patterns, 0, -1)
    activations = ConvBPDN(dictionary, signal, SPARSITY, ConvBPDN.Options(options), dimK=1).solve()
    return np.moveaxis(activations[: fields.shape[1], : fields.shape[2], 0], 2, 0)


def _run_tnmf(fields, n_patterns, pattern_size, n_iter, patterns=None):
    """Return patterns and activations. If ``patterns`` is given, it stays fixed."""
    from tnmf.TransformInvariantNMF import TransformInvariantNMF

    torch = _import_torch()
    shape, is_learning = (pattern_size, pattern_size), patterns is None
    model = TransformInvariantNMF(
        n_patterns, shape, backend="pytorch_fft", reconstruction_mode="full"
    )
    if not is_learning:
        model._W = torch.from_numpy(_to_float32_planes(patterns))
    canvas = _to_float32_planes(pad_to_canvas(fields, shape))
    # The patterns that tnmf learns sum to 1, so their norm is about 1 / pattern_size.
    sparsity = SPARSITY / pattern_size if is_learning else SPARSITY
    model.fit_batch(
        canvas, n_iter, update_W=is_learning, keep_W=not is_learning, sparsity_H=sparsity
    )
    return normalize_patterns(np.moveaxis(model.W, 1, -1)), np.moveaxis(model.H, 1, -1)


def _run_torchnmf(fields, n_patterns, pattern_size, n_iter, patterns=None):
    """Return patterns and activations. If ``patterns`` is given, it stays fixed."""
    from torchnmf.nmf import NMF2D

    torch = _import_torch()
    shape, is_learning = (pattern_size, pattern_size), patterns is None
    canvas = torch.from_numpy(_to_float32_planes(pad_to_canvas(fields, shape)))
    if is_learning:
        initial = (canvas.shape[1], n_patterns, *shape)
    else:
        initial = torch.from_numpy(_to_float32_planes(patterns).swapaxes(0, 1).copy())
    model = NMF2D(
        W=initial, H=(len(fields), n_patterns, *fields.shape[1:3]), trainable_W=is_learning
    )
    model.fit(canvas, beta=2, tol=-1, max_iter=n_iter, alpha=SPARSITY, l1_ratio=1)
    patterns = model.W.detach().numpy().transpose(1, 2, 3, 0) + 1e-12
    return normalize_patterns(patterns), np.moveaxis(model.H.detach().numpy(), 1, -1)


def _make_encoder(run):
    return lambda fields, patterns, n_iter: run(fields, *patterns.shape[:2], n_iter, patterns)[1]


ENCODERS = {
    "sporco": _encode_with_sporco,
    "tnmf": _make_encoder(_run_tnmf),
    "torchnmf": _make_encoder(_run_torchnmf),
}
LEARNERS = {
    "tnmf": lambda *arguments: _run_tnmf(*arguments)[0],
    "torchnmf": lambda *arguments: _run_torchnmf(*arguments)[0],
}
