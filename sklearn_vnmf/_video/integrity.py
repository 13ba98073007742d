"""Detection of truncated videos and of corrupt byte ranges that the demuxer skips."""

import re
from types import SimpleNamespace
from typing import Any

import av
import numpy as np

from .packets import (
    allows_discontinuities,
    build_packet_table,
    get_container_format,
    open_video_stream,
)

AVI_CHUNK_HEADER_BYTES = 8
_DURATION_TOLERANCE_SECONDS = 0.25
_AVI_UNKNOWN_LENGTH = 2**30  # The frame count that FFmpeg writes to an unseekable output.
_TS_PACKET_SIZES = 188, 192, 204
_TS_SYNC_BYTE = 0x47  # Starts each transport packet, in M2TS after a 4-byte timestamp.
_GIF_TAIL_BYTES = 4096
_MAX_OVERHEAD_BYTES = 256  # Any container may store this much between two packets.
_GAP_SEARCH_FRAMES = 4  # Skipped bytes are searched within this many frames of a gap.


def is_truncated(path: str, stream: Any, packets: np.ndarray) -> bool:
    """Return whether the end of a file is missing, given the table of all its video packets."""
    container_format = get_container_format(stream)
    if packets["is_corrupt"][-1]:
        return True
    if container_format == "gif":
        tail = _read_bytes(path, max(stream.container.size - _GIF_TAIL_BYTES, 0), _GIF_TAIL_BYTES)
        return not tail.rstrip(b"\0\r\n ").endswith(b";")
    if container_format == "mpegts":
        return all(stream.container.size % size for size in _TS_PACKET_SIZES)
    end_times = np.fmax(packets["pts"], packets["dts"]) + packets["duration"]
    end_times = end_times[~np.isnan(end_times) & ~packets["is_discarded"]] * float(stream.time_base)
    if allows_discontinuities(stream) or not len(end_times):  # FFmpeg only estimates a duration.
        return False
    period = np.ptp(end_times) / max(len(end_times) - 1, 1)
    tolerance = max(_DURATION_TOLERANCE_SECONDS, 2 * period)
    min_end_time = _read_declared_duration(path, stream) - tolerance
    if end_times.max() >= min_end_time:
        return False
    # The header may be wrong, or may cover a longer audio stream.
    if abs(np.ptp(end_times) + period - _read_track_duration(stream)) <= tolerance:
        return False
    if container_format == "avi" and _has_complete_avi_index(path, packets):
        return False
    return _find_end_time(path) < min_end_time


def _read_bytes(path: str, offset: int, n_bytes: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(offset)
        return file.read(n_bytes)


def _read_declared_duration(path: str, stream: Any) -> float:
    """Return the duration in the container's header in seconds, or 0 if there is none."""
    container, container_format = stream.container, get_container_format(stream)
    if container_format == "avi":  # FFmpeg scales ``container.duration`` to the file size.
        return stream.frames * float(stream.time_base) if stream.frames < _AVI_UNKNOWN_LENGTH else 0
    if container_format == "asf":
        # FFmpeg discards the duration if the file size is wrong, so hide the size.
        with open(path, "rb") as file, av.open(SimpleNamespace(read=file.read), "r", "asf") as pipe:
            return (pipe.duration or 0) / av.time_base
    is_estimated = container.duration_estimation_method == "bitrate"
    return 0 if is_estimated else (container.duration or 0) / av.time_base


def _read_track_duration(stream: Any) -> float:
    """Return the duration that MP4 or Matroska records for the video track itself, or NaN."""
    if get_container_format(stream) == "mov" and stream.duration:
        return float(stream.duration * stream.time_base)
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", "")):
        return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    return np.nan


def _has_complete_avi_index(path: str, packets: np.ndarray) -> bool:
    """Return whether an AVI has its index, which is stored after the last packet."""
    # Demuxing also adds index entries, so reopen the file and read as little as possible.
    with open_video_stream(path, container_format="avi", probesize="32") as stream:
        entries = stream.index_entries
        last_chunk_position = packets["position"][-1] - AVI_CHUNK_HEADER_BYTES
        return len(entries) > 1 and entries[-1].pos == last_chunk_position


def _find_end_time(path: str) -> float:
    """Return the end time of the longest stream in seconds, which may be an audio stream."""
    end_time = 0.0
    with open_video_stream(path) as stream:
        for packet in stream.container.demux():
            if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                end_time = max(end_time, float((start + (packet.duration or 0)) * packet.time_base))
    return end_time


def has_missing_avi_chunks(stream: Any, packets: np.ndarray) -> bool:
    """Return whether an AVI yields fewer video chunks than its header declares."""
    return bool(packets["dts"][-1] + 1 < stream.frames)


def can_skip_corrupt_data(stream: Any, packets: np.ndarray) -> bool:
    """Return whether the demuxer may have skipped corrupt data that ``find_gaps`` can detect.

    In MP4, the sample table locates every packet. WMV and Ogg give only the position of a page.
    """
    match get_container_format(stream):
        case "matroska":  # An alpha channel is stored between the packets.
            return "alpha_mode" not in map(str.lower, stream.metadata)
        case "avi":
            return has_missing_avi_chunks(stream, packets)
        case container_format:
            return container_format in ("flv", "mpegts")


def find_gaps(path: str, frame_packets: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the indices of the frames that follow corrupt data which the demuxer skipped.

    These follow a gap in ``times`` that coincides with unread bytes. A gap in ``times`` alone is
    a change of the frame rate.
    """
    steps = np.diff(times)
    n_missing = np.round(steps / np.median(steps)) - 1 if len(steps) else steps
    candidates = np.flatnonzero(n_missing > 0) + 1
    if not len(candidates):
        return candidates
    offsets, unread_bytes = _count_unread_bytes(path)
    overhead = max(_MAX_OVERHEAD_BYTES, 4 * np.quantile(unread_bytes, 0.9))
    median_size, gaps = np.median(frame_packets["size"]), []
    for index in candidates:
        nearby = frame_packets[max(index - _GAP_SEARCH_FRAMES, 0) : index + _GAP_SEARCH_FRAMES]
        positions = nearby["position"][nearby["position"] >= 0]
        if not len(positions):
            continue
        first, last = np.searchsorted(offsets, [positions.min(), positions.max()])
        threshold = max(overhead, n_missing[index - 1] * median_size / 2)
        if unread_bytes[first:last].max(initial=0) > threshold:
            data = _read_bytes(path, offsets[first], offsets[last] - offsets[first])
            if not _is_transport_stream(data):  # Null packets are padding, not corruption.
                gaps.append(index)
    return np.array(gaps, int)


def _count_unread_bytes(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the byte offsets of the packets of all streams, and the unread bytes after each."""
    with open_video_stream(path) as stream:
        packets = build_packet_table(packet for packet in stream.container.demux() if packet.size)
    packets = packets[packets["position"] >= 0]
    offsets, blocks = np.unique(packets["position"], return_inverse=True)  # Some share a block.
    block_sizes = np.bincount(blocks, packets["size"])
    return offsets, np.append(np.diff(offsets) - block_sizes[:-1], 0)


def _is_transport_stream(data: bytes) -> bool:
    """Return whether ``data`` consists of intact MPEG transport packets."""
    sync_bytes = (data[offset::size] for size in _TS_PACKET_SIZES for offset in (0, 4))
    return any(set(values) == {_TS_SYNC_BYTE} for values in sync_bytes)
