"""The options that divide videos into recordings: one for each arena and subject."""

from argparse import ArgumentParser

from ._values import (
    parse_named_region,
    parse_positive_float,
    parse_positive_integer,
    parse_subject_track,
)

ARENA_OPTIONS = "regions", "grid", "arenas"
SUBJECT_OPTIONS = "tracks", "n_subjects", "subject_tracks", "head", "tail", "min_likelihood"


def add_recording_options(command: ArgumentParser) -> None:
    """Add the positional videos, and the options of their arenas and subjects."""
    command.add_argument(
        "files",
        nargs="+",
        metavar="VIDEO",
        help="videos, directories of videos, or tables with a column 'file' and any others",
    )
    add_fps_option(command)
    add_arena_options(command)
    add_subject_options(command)


def add_fps_option(command: ArgumentParser) -> None:
    """Add ``--fps``."""
    help_text = "the frame rate of videos that store none, and of tables that count frames"
    command.add_argument("--fps", type=parse_positive_float, help=help_text)


def add_cache_option(command: ArgumentParser, content: str, default: str = "no cache") -> None:
    """Add ``--cache``. ``content`` and ``default`` complete its help text."""
    help_text = f"cache {content} here (default: {default})"
    command.add_argument("--cache", dest="memory", metavar="DIR", help=help_text)


def add_arena_options(command: ArgumentParser) -> None:
    """Add the options that divide a frame into arenas, and ``--preview``."""
    add = command.add_argument_group("for several arenas in one video").add_argument
    add(
        "--region",
        dest="regions",
        type=parse_named_region,
        action="append",
        metavar="[NAME=]X,Y,W,H",
        help="an arena in pixels; repeat it for several",
    )
    add("--grid", metavar="ROWSxCOLUMNS", help="divide the frame or each region into A1, A2, ...")
    add(
        "--arenas",
        metavar="TABLE",
        help="a table of arenas: arena, x, y, width, height, and optionally file and any others",
    )
    add("--preview", metavar="IMAGE", help="only draw the arenas and subjects on a frame, and exit")


def add_tracker_options(command: ArgumentParser) -> None:
    """Add the options of the commands whose main work is tracking."""
    add = command.add_argument
    add("--empty-arena", metavar="IMAGE", help="the arena alone, for a subject that never moves")
    add_cache_option(command, "the tracks of the videos")


def add_subject_options(command: ArgumentParser) -> None:
    """Add the options that give each subject of an arena its track."""
    add = command.add_argument_group("for tracked subjects").add_argument
    add(
        "--tracks",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="files of SLEAP, DeepLabCut or the command track, or directories of them",
    )
    add(
        "--n-subjects",
        type=parse_positive_integer,
        metavar="N",
        help="track N subjects in each arena",
    )
    add(
        "--match",
        dest="subject_tracks",
        type=parse_subject_track,
        nargs="+",
        action="extend",
        metavar="SUBJECT=TRACK",
        help="the track of a subject: its name; left, right, top, bottom or X,Y in the first "
        "frame; or largest or smallest",
    )
    for name, part in ("head", "the front of the body"), ("tail", "the base of the tail"):
        help_text = f"the keypoints of --tracks at {part} (default: recognized by name)"
        add(f"--{name}", nargs="+", metavar="KEYPOINT", help=help_text)
    add(
        "--min-likelihood",
        type=float,
        metavar="P",
        help="ignore keypoints of --tracks below it (default: 0.6 for DeepLabCut, 0 for SLEAP)",
    )
