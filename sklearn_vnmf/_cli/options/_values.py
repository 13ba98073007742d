"""Parsers of option values."""

import math
from argparse import ArgumentTypeError
from collections.abc import Callable

_MEMORY_PER_JOB = 2**30  # In bytes: a worker process, with the frames of a chunk of a recording.


def parse_positive_float(text: str) -> float:
    """Return a finite number above 0."""
    if not 0 < (value := _parse_float(text)) < math.inf:
        raise ArgumentTypeError(f"must be a positive number, got {text!r}")
    return value


def parse_non_negative_float(text: str) -> float:
    """Return a finite number of at least 0."""
    if not 0 <= (value := _parse_float(text)) < math.inf:
        raise ArgumentTypeError(f"must be a non-negative number, got {text!r}")
    return value


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def make_integer_parser(minimum: int, maximum: float = math.inf) -> Callable[[str], int]:
    """Return a parser of the integers from ``minimum`` to ``maximum``, which are not negative."""
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"

    def parse_integer(text: str) -> int:
        if not (text.isdecimal() and minimum <= int(text) <= maximum):
            raise ArgumentTypeError(f"must be an integer {bounds}, got {text!r}")
        return int(text)

    return parse_integer


parse_positive_integer = make_integer_parser(1)


def parse_job_count(text: str) -> int:
    """Return joblib's ``n_jobs``. "auto" is one job per core, limited by the available memory."""
    if text == "auto":
        import joblib  # Deferred, so that --help does not wait for these imports.
        import psutil

        max_count = psutil.virtual_memory().available // _MEMORY_PER_JOB
        return int(max(min(joblib.cpu_count(), max_count), 1))
    if not text.removeprefix("-").isdecimal() or int(text) == 0:
        raise ArgumentTypeError(f"must be auto or a non-zero integer, got {text!r}")
    return int(text)


def parse_subject_track(text: str) -> tuple[str, str]:
    """Return (subject, track)."""
    subject, _, track = text.rpartition("=")
    if not (subject and track):
        raise ArgumentTypeError(f"must be SUBJECT=TRACK, as in resident=left, got {text!r}")
    return subject, track


def parse_named_region(text: str) -> tuple[str | None, tuple[int, ...]]:
    """Return the name or None, and (x, y, width, height)."""
    name, _, region = text.rpartition("=")
    try:
        x, y, width, height = map(int, region.split(","))
    except ValueError:
        raise ArgumentTypeError(f"must be X,Y,WIDTH,HEIGHT in pixels, got {text!r}") from None
    return name or None, (x, y, width, height)
