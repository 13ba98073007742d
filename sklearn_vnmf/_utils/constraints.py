"""Constraints on parameter values."""

import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Constraint(NamedTuple):
    """A predicate on a value, and its description for error messages. ``a | b`` allows either."""

    is_satisfied_by: Callable[[Any], bool]
    description: str

    def check(self, name: str, value: Any) -> None:
        """Raise a ValueError that names the parameter if ``value`` violates the constraint."""
        if not self.is_satisfied_by(value):
            raise ValueError(f"{name} must be {self.description}, got {value!r}.")

    def __or__(self, other: Constraint) -> Constraint:
        return Constraint(
            lambda value: self.is_satisfied_by(value) or other.is_satisfied_by(value),
            f"{self.description}, or {other.description}",
        )


def allow_integers(minimum: int = 1) -> Constraint:
    """Allow integers of at least ``minimum``, but no booleans."""

    def is_valid(value: Any) -> bool:
        return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum

    return Constraint(is_valid, f"an integer of at least {minimum}")


def allow_numbers(minimum: float = 0.0, maximum: float = math.inf) -> Constraint:
    """Allow finite numbers in the closed interval from ``minimum`` to ``maximum``."""

    def is_valid(value: Any) -> bool:
        is_finite = isinstance(value, Real) and math.isfinite(value)
        return is_finite and minimum <= float(value) <= maximum

    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
    return Constraint(is_valid, f"a number {bounds}")


def allow_options(*options: str | None) -> Constraint:
    """Allow the given strings, and None if it is one of the ``options``."""
    return Constraint(
        lambda value: isinstance(value, str | None) and value in options,
        " or ".join(map(repr, options)),
    )


def allow_shapes(*lengths: int) -> Constraint:
    """Allow a tuple or list of positive integers whose length is one of ``lengths``."""

    def is_valid(value: Any) -> bool:
        has_valid_length = isinstance(value, tuple | list) and len(value) in lengths
        return has_valid_length and all(map(allow_integers().is_satisfied_by, value))

    return Constraint(is_valid, f"a tuple of {' or '.join(map(str, lengths))} positive integers")


NONE = allow_options(None)
BOOLEAN = Constraint(lambda value: isinstance(value, bool | np.bool_), "True or False")
POSITIVE = Constraint(
    lambda value: allow_numbers().is_satisfied_by(value) and value > 0, "a positive number"
)
SIZE = allow_integers() | allow_shapes(2)
ARRAY = Constraint(lambda value: isinstance(value, np.ndarray | list), "an array")
OFFSETS = Constraint(
    lambda value: isinstance(value, tuple | list | range) and np.asarray(value).dtype.kind == "i",
    "a sequence of integers",
)
STRING = Constraint(lambda value: isinstance(value, str), "a string")
PATH = Constraint(lambda value: isinstance(value, str | os.PathLike), "a string or a path")
CALLABLE = Constraint(callable, "a callable")
ESTIMATOR = (
    Constraint(lambda value: hasattr(value, "fit") and not isinstance(value, type), "an estimator")
    | NONE
)
_N_JOBS = Constraint(lambda value: isinstance(value, Integral) and value != 0, "a non-zero integer")
_MEMORY = Constraint(
    lambda value: PATH.is_satisfied_by(value) or hasattr(value, "cache"),
    "a directory or a joblib.Memory",
)
_COMMON_CONSTRAINTS = {
    "frame_shape": allow_shapes(1, 2, 3) | NONE,
    "n_jobs": _N_JOBS | NONE,
    "memory": _MEMORY | NONE,
}


def check_parameters(estimator: Any, constraints: Mapping[str, Constraint]) -> None:
    """Raise a ValueError for the first parameter of ``estimator`` that violates its constraint."""
    for name, constraint in {**_COMMON_CONSTRAINTS, **constraints}.items():
        if hasattr(estimator, name):
            label = f"The {name!r} parameter of {type(estimator).__name__}"
            constraint.check(label, getattr(estimator, name))


def expand_size(size: Any) -> tuple[int, int]:
    """Convert a value that satisfies ``SIZE`` to (height, width)."""
    height, width = np.broadcast_to(size, 2)
    return int(height), int(width)
