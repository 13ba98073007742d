"""Loaders for directories, tables and annotations; simulated data; and public data sets."""

from ..io.annotation_files import read_annotations, write_annotations, write_table
from ..io.track_files import read_tracks
from ..io.track_writer import write_tracks
from ..io.zone_table import read_zones
from ._actions import make_actions
from ._bars import make_bars
from ._directory import load_video_folder
from ._fetch import fetch_kth, fetch_ucf_sports, fetch_weizmann
from ._preview import preview_recordings
from ._recording_list import list_recordings
from ._recordings import load_recordings
from ._simulated_recordings import make_recordings
from ._table import has_times, load_table

__all__ = [
    "fetch_kth",
    "fetch_ucf_sports",
    "fetch_weizmann",
    "has_times",
    "list_recordings",
    "load_recordings",
    "load_table",
    "load_video_folder",
    "make_actions",
    "make_bars",
    "make_recordings",
    "preview_recordings",
    "read_annotations",
    "read_tracks",
    "read_zones",
    "write_annotations",
    "write_table",
    "write_tracks",
]
