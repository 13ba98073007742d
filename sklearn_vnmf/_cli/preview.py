"""The option ``--preview``, which replaces the work of any command."""

from argparse import Namespace

from ..datasets._preview import PREVIEW_SUFFIXES, preview_recordings
from .messages import escape_text
from .outputs import Output, check_outputs
from .recordings import make_recording_finder
from .sources import load_dataset


def run_command(options: Namespace) -> None:
    """Draw the arenas and the subjects that the command would use."""
    output = Output("--preview", options.preview, PREVIEW_SUFFIXES)
    if "sources" in options:
        recordings = load_dataset(options, [output]).clips
    else:
        finder = make_recording_finder(options)
        images = filter(None, [getattr(options, "empty_arena", None)])
        check_outputs([output], [*finder.input_paths, *images], options.overwrite)
        recordings = finder.list_recordings()
    preview_recordings(recordings, options.preview, options.overwrite)
    print(f"Saved {escape_text(options.preview)}: {len(recordings)} recordings.")
