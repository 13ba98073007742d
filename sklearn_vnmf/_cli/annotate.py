"""The annotate command."""

import datetime
import threading
import webbrowser
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing, suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any

import joblib

from ..clips.clip import Clip
from ..clips.validation import as_clips
from ..labelling.learner import Learner
from ..labelling.provisional import list_provisional_recordings
from ..labelling.recording import Recording
from .messages import escape_text
from .outputs import Output, check_outputs
from .recordings import make_recording_finder

try:
    import platformdirs

    from .._app.server import PageServer
    from ..labelling.session import Session
except ModuleNotFoundError as error:
    raise ImportError(
        f"annotate needs the package {error.name}: pip install 'sklearn-vnmf[annotate]'"
    ) from error

_MAX_CACHE_AGE = datetime.timedelta(days=60)  # Since the last use of an entry of the default cache.


def run_command(options: Namespace) -> None:
    """Serve the annotation page until the process is interrupted."""
    if options.memory is None:
        options.memory = str(platformdirs.user_cache_path("sklearn-vnmf", appauthor=False))
        joblib.Memory(options.memory, verbose=0).reduce_size(age_limit=_MAX_CACHE_AGE)
    finder = make_recording_finder(options)
    output = Output("--output", options.output, (".csv",))
    check_outputs([output], finder.input_paths, overwrite=True)
    as_clips([[video] for video in finder.videos], "video")  # Reports all unreadable videos.

    def make_learner(clips: list[Clip] | None = None) -> Learner:
        return Learner(
            list(map(Recording, clips or finder.list_recordings())),
            duration=options.duration,
            memory=options.memory,
            n_jobs=options.n_jobs,
            random_state=options.random_state,
        )

    is_resumed = Path(options.output).expanduser().exists()  # Then the tracks are in the cache.
    must_track = options.n_subjects and not options.tracks and not is_resumed
    provisional_clips = list_provisional_recordings(finder) if must_track else None
    learner = make_learner(provisional_clips)
    with closing(Session(options.output, learner, options.bin_seconds)) as session:
        server = PageServer(session, options.port)
        if provisional_clips:
            _start_thread(session.replace_learner, make_learner)
        else:
            learner.start()
        print(f"Annotate at {server.url}")
        print(f"Each change is saved to {escape_text(options.output)}. Ctrl+C stops.", flush=True)
        if not options.no_browser:  # Some browsers block until they exit.
            _start_thread(webbrowser.open, server.launch_url)
        with suppress(KeyboardInterrupt):  # This is how a session ends.
            server.serve_page()
    print("\nStopped. The same command resumes the session.")


def _start_thread(function: Callable[[Any], Any], argument: Any) -> None:
    threading.Thread(target=function, args=[argument], daemon=True, context=copy_context()).start()
