"""The base class of SparseNMF and SNNLDS, which stacks the frames of all clips into one matrix."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from .._utils import constraints
from ..base import Stage
from ..clips.clip import Clip
from ..clips.estimator import check_channels, pack_cells
from ..clips.validation import as_clips, split_rows
from .energy_terms import collect_energy_curves, merge_signs, split_signs
from .initialization import initialize_from_rows
from .nmf_solver import (
    Factorization,
    Objective,
    SufficientStatistics,
    factorize_data,
    solve_activations,
)


class BaseSparseNMF(Stage):
    """A stage from sequences (T, D) to activations (T, K). Subclasses define the objective."""

    needs = "sequence"
    _constraints = {
        **dict.fromkeys(["n_components", "max_iter"], constraints.allow_integers()),
        **dict.fromkeys(["sparsity", "inhibition", "tol"], constraints.allow_numbers()),
        "normalize": constraints.allow_options("fit", None),
    }
    _negative_input_hint = ""
    n_components: int
    inhibition: float
    normalize: str | None
    max_iter: int
    tol: float
    random_state: Any
    components_: np.ndarray

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the patterns.

        Parameters
        ----------
        X : list of arrays of shape (frames, features), or a numeric 2-D array
            Sequences, such as the output of :class:`ComplexCellPooling`, or one flattened sequence
            per row.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        data, last_rows, clips = self._prepare_data(X, reset=True)
        group_size = self._make_objective().group_size
        rng = check_random_state(self.random_state)
        self.components_ = initialize_from_rows(data, self.n_components, group_size, rng)
        self._initialize_transition(n_frame_pairs=len(data) - len(last_rows))
        self.energy_: dict[str, np.ndarray] = {}
        self.n_iter_ = 0
        result = self._update_factors(data, last_rows, self.max_iter)
        if not result.converged and self.tol > 0:
            warnings.warn(
                f"{type(self).__name__} did not converge to tol={self.tol} within "
                f"max_iter={self.max_iter} iterations. Increase max_iter or tol, or set tol=0 to "
                "run a fixed number of iterations.",
                ConvergenceWarning,
                stacklevel=2,
            )
        frames_per_row = len(data) // len(last_rows)
        self.n_features_out_ = 1 if clips else frames_per_row * self.n_components * group_size
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the non-negative activations, in the units of X.

        Parameters
        ----------
        X : list of arrays of shape (frames, features), or a numeric 2-D array
            As for ``fit``.

        Returns
        -------
        ndarray
            Cells of shape (frames, n_components), or for a numeric X one flattened result per row.
        """
        check_is_fitted(self)
        data, last_rows, clips = self._prepare_data(X, reset=False)
        activations, converged = solve_activations(
            data, last_rows, *self._get_factors(data.dtype), self._make_objective()
        )
        if not converged:
            warnings.warn(
                f"The activations of {type(self).__name__} did not converge, which happens when "
                f"patterns are nearly collinear. Decrease n_components={self.n_components}, or "
                "increase sparsity.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return _unstack_frames(activations * self.scale_, last_rows, clips)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Call ``fit`` and then ``transform``."""
        return self.fit(X).transform(X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Reconstruct the data from activations.

        Parameters
        ----------
        X : list of arrays of shape (frames, n_components), or a numeric 2-D array
            Activations, as returned by ``transform``.

        Returns
        -------
        ndarray
            The reconstruction: cells, or for a numeric X one flattened result per row.
        """
        check_is_fitted(self)
        basis = self._make_objective().make_basis(self.components_)
        rows = split_rows(X, "sequence")
        clips = []
        if rows is None:
            table = check_array(X)
            if table.shape[1] % len(basis):
                raise ValueError(
                    f"The column count of X must be a multiple of the {len(basis)} activations "
                    f"per frame, got {table.shape[1]}."
                )
            activations, last_rows = _stack_frames(table.reshape(len(table), -1, len(basis)))
        else:
            clips = as_clips(rows, "sequence")
            check_channels(clips, len(basis), "the model")
            activations, last_rows = _stack_frames(clips)
        reconstruction = activations @ basis
        if self._has_split_signs():
            reconstruction = merge_signs(reconstruction)
        return _unstack_frames(reconstruction, last_rows, clips)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not self._has_split_signs()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _make_objective(self) -> Objective:
        raise NotImplementedError

    def _has_split_signs(self) -> bool:
        return False

    def _get_inhibition(self) -> float:
        """Return ``inhibition``, or 0 for one pattern, where the term is only rounding error."""
        return self.inhibition if self.n_components > 1 else 0.0

    def _initialize_transition(self, n_frame_pairs: int) -> None:
        """Initialise the transition matrix, in a subclass that has one."""

    def _get_factors(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray | None]:
        """Return copies of the patterns and of the transition matrix, if there is one."""
        return self.components_.astype(dtype), None

    def _update_factors(
        self,
        data: np.ndarray,
        last_rows: np.ndarray,
        max_iter: int,
        prior_statistics: SufficientStatistics | None = None,
    ) -> Factorization:
        """Run the solver from the current factors, and store its result."""
        result = factorize_data(
            data,
            last_rows,
            *self._get_factors(data.dtype),
            self._make_objective(),
            max_iter=max_iter,
            tolerance=self.tol,
            prior_statistics=prior_statistics,
        )
        self.components_ = result.patterns
        self.energy_ = collect_energy_curves(result.history, self.energy_)
        self.n_iter_ += len(result.history)
        if result.transition is not None:
            self.transition_, self.running_sums_ = result.transition, tuple(result.statistics)
        return result

    def _prepare_data(self, X: Any, reset: bool) -> tuple[np.ndarray, np.ndarray, list[Clip]]:
        """Return all frames as scaled rows, the index of each clip's last row, and the clips.

        The list of clips is empty if X is a numeric 2-D array.
        """
        clips = self._validate_input(X, reset=reset)
        if isinstance(clips, list):
            n_features = clips[0].shape[1] if reset else self.n_frame_features_
            check_channels(clips, n_features, clips[0].name if reset else "the training data")
        elif clips.ndim != 3:
            raise ValueError(f"frame_shape must be (n_features,), got {self.frame_shape!r}.")
        data, last_rows = _stack_frames(clips)
        if data.min() < 0 and not self._has_split_signs():
            clip_index = np.searchsorted(last_rows, data.min(1).argmin())
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}, in clip {clip_index}. "
                f"{self._negative_input_hint}"
            )
        if reset:
            self.n_frame_features_: int = data.shape[1]
            self.scale_ = float(max(data.max(), -data.min()) or 1) if self.normalize else 1.0
        data = np.divide(data, self.scale_, order="C")
        if self._has_split_signs():
            data = split_signs(data)
        return data, last_rows, clips if isinstance(clips, list) else []


def _stack_frames(clips: list[Clip] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames of all clips as rows, and the index of each clip's last row."""
    if isinstance(clips, list):
        rows = np.concatenate([np.asarray(clip) for clip in clips])
        lengths = [len(clip) for clip in clips]
    else:
        rows = clips.reshape(-1, clips.shape[2])
        lengths = [clips.shape[1]] * len(clips)
    if rows.dtype != np.float32:
        rows = rows.astype(float, copy=False)
    return rows, np.cumsum(lengths) - 1


def _unstack_frames(rows: np.ndarray, last_rows: np.ndarray, clips: list[Clip]) -> np.ndarray:
    """Return ``rows`` as a cell per clip, or as a numeric 2-D array if ``clips`` is empty."""
    if not clips:
        return rows.reshape(len(last_rows), -1)
    pairs = zip(clips, np.split(rows, last_rows[:-1] + 1), strict=True)
    return pack_cells([clip.with_frames(frames, channels="other") for clip, frames in pairs])
