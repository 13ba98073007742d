"""The options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, _ActionsContainer

from ._recordings import (
    ARENA_OPTIONS,
    SUBJECT_OPTIONS,
    add_arena_options,
    add_cache_option,
    add_fps_option,
    add_subject_options,
)
from ._values import make_integer_parser, parse_job_count, parse_positive_float

SOURCE_HELP = (
    "directories with a subdirectory of clips for each class, tables of clips, or annotation "
    "files and directories of them"
)
#: The options that apply only to a directory of clips, and only to tables and annotation files.
DIRECTORY_OPTIONS = "groups", "layout"
TABLE_OPTIONS = (
    "videos", "sheet", "time_unit", "group_column", "subjects", "tiers", "raters", "labels",
    "scored", "as_clips", *ARENA_OPTIONS, *SUBJECT_OPTIONS,
)  # fmt: skip
_MAX_SEED = 2**32 - 1


def add_common_options(command: ArgumentParser) -> None:
    """Add the options of every command."""
    add = command.add_argument
    add(
        "-j",
        "--jobs",
        dest="n_jobs",
        type=parse_job_count,
        default="auto",
        metavar="N",
        help="number of parallel jobs (default: auto, one per core if the memory allows)",
    )
    add("-q", "--quiet", action="store_true", help="show no progress")


def add_overwrite_option(command: ArgumentParser) -> None:
    """Add ``--overwrite``."""
    help_text = "replace existing files, but never an input"
    command.add_argument("--overwrite", action="store_true", help=help_text)


def add_device_option(command: ArgumentParser) -> None:
    """Add ``--device``."""
    help_text = "the device of a pretrained network, such as cuda (default: cpu)"
    command.add_argument("--device", help=help_text)


def add_model_options(command: ArgumentParser) -> None:
    """Add the options of the commands that fit a model."""
    add = command.add_argument
    add("--network", metavar="NAME", help="add a pretrained network: Hugging Face name or path")
    add_device_option(command)
    add_cache_option(command, "crops, flow and features")
    add_seed_option(command)


def add_seed_option(command: ArgumentParser) -> None:
    """Add ``--seed``."""
    command.add_argument(
        "--seed",
        dest="random_state",
        type=make_integer_parser(0, _MAX_SEED),
        default=0,
        metavar="N",
        help="the random seed (default: 0)",
    )


def add_duration_option(command: ArgumentParser) -> None:
    """Add ``--duration``, for the commands that suggest segments."""
    command.add_argument(
        "--duration",
        type=parse_positive_float,
        default=2.0,
        metavar="SECONDS",
        help="the length of a suggested segment (default: 2)",
    )


def add_scored_option(group: _ActionsContainer) -> None:
    """Add ``--scored`` to a parser or to a group of its options."""
    group.add_argument(
        "--scored",
        choices=["all", "span", "bouts"],
        help="the time that was scored: all of it, from the first bout to the last, or only the "
        "bouts (default: all, unless the annotations are sparse)",
    )


def add_fit_options(command: ArgumentParser) -> None:
    """Add the options of the commands that load labelled data and fit a model."""
    add_model_options(command)
    add_fps_option(command)
    command.add_argument(
        "--align",
        action=BooleanOptionalAction,
        help="rotate the crops to the subject's heading (default: if it is filmed from above)",
    )

    add = command.add_argument_group("for a directory of clips").add_argument
    add("--groups", metavar="REGEX", help="extracts the group from a name, such as '^[^_]+'")
    add("--layout", help="the role of each directory level, such as group/class or class/group")

    table_group = command.add_argument_group("for a table or annotations")
    add = table_group.add_argument
    add("--videos", metavar="PATH", help="a directory to search for the videos, or the one video")
    add("--sheet", help="the sheet of an Excel file")
    add(
        "--time-unit",
        choices=["seconds", "milliseconds", "minutes", "hours", "frames"],
        help="the unit of time columns whose heading states none",
    )
    add("--group-column", metavar="NAME", help="the column that defines the groups of the folds")
    for name in "subjects", "tiers", "raters", "labels":
        add(f"--{name}", nargs="+", metavar="NAME", help=f"keep only these {name}")
    add_scored_option(table_group)
    add("--as-clips", action="store_true", help="classify only the annotated segments, as clips")
    add_arena_options(command)
    add_subject_options(command)
