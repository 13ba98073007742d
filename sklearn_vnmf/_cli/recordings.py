"""The recordings that the options of ``options/_recordings.py`` describe."""

from argparse import Namespace
from functools import partial
from typing import Any

from ..datasets._recording_list import RecordingFinder
from .messages import print_message
from .options._recordings import ARENA_OPTIONS, SUBJECT_OPTIONS


def get_recording_parameters(options: Namespace) -> dict[str, Any]:
    """Return the options on arenas and subjects, as parameters of the loaders."""
    names = *ARENA_OPTIONS, *SUBJECT_OPTIONS, "empty_arena", "memory", "n_jobs"
    parameters = {name: getattr(options, name, None) for name in names}
    parameters["subject_tracks"] = dict(parameters["subject_tracks"] or ()) or None
    return parameters | {"verbose": not options.quiet}


def make_recording_finder(options: Namespace, n_subjects: int | None = None) -> RecordingFinder:
    """Read the tables. ``n_subjects`` applies without ``--tracks`` and ``--n-subjects``."""
    parameters = get_recording_parameters(options)
    if parameters["tracks"] is None and parameters["n_subjects"] is None:
        parameters["n_subjects"] = n_subjects
    warn = partial(print_message, "warning")
    return RecordingFinder(options.files, fps=options.fps, warn=warn, **parameters)
