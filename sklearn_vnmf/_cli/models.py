"""The default model of evaluate and train, and parameters that apply to a whole model."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._utils.introspection import list_estimators
from ..features.pretrained import find_pretrained_stages
from ..pipeline import make_segmenter, make_two_stream
from ..segmentation.stream_pca import StreamPCA
from .arguments import reject_options
from .messages import escape_text


@contextmanager
def open_default_model(options: Namespace, for_recordings: bool) -> Iterator[Any]:
    """Yield the default pipeline. Without ``--cache``, its network gets a temporary cache."""
    if options.network is None:
        reject_options(options, ["device"], "needs --network")
    make_model = make_segmenter if for_recordings else make_two_stream
    model = make_model(
        network=options.network,
        memory=options.memory,
        n_jobs=options.n_jobs,
        random_state=options.random_state,
        verbose=not options.quiet,
    )
    if (align := getattr(options, "align", None)) is not None:
        model.set_params(crop__align=align)
    with tempfile.TemporaryDirectory(prefix="sklearn-vnmf-", ignore_cleanup_errors=True) as cache:
        for network in find_pretrained_stages(model):
            network.set_params(memory=options.memory or cache, device=options.device or "cpu")
            if not options.quiet:
                print(f"Loading the network {escape_text(options.network)}", file=sys.stderr)
            network.fit_clips([], None)  # Fail early if the name is invalid.
        yield model


def set_nested_parameters(model: Any, **parameters: Any) -> None:
    """Set ``parameters`` on every estimator of this package in ``model`` that has them."""
    for estimator in list_estimators(model):
        if type(estimator).__module__.startswith("sklearn_vnmf."):
            names = [name for name in parameters if hasattr(estimator, name)]
            estimator.set_params(**{name: parameters[name] for name in names})


def set_cache(model: Any, memory: str | None) -> None:
    """Give the stages of a loaded model a cache, as the factories of the pipelines do."""
    set_nested_parameters(model, memory=memory)
    for stage in list_estimators(model):
        if isinstance(stage, StreamPCA):  # It caches its result, which is far smaller.
            set_nested_parameters([stage.streams, stage.streams_], memory=None)
