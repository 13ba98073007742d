"""Indexing of a video's frames: from its packets where that is reliable, otherwise by decoding."""

from array import array
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from .._utils import limits
from .frame_conversion import FrameFormat, read_frame_format
from .frame_index import DEFAULT_FPS, FrameIndex
from .integrity import (
    AVI_CHUNK_HEADER_BYTES,
    can_skip_corrupt_data,
    find_gaps,
    has_missing_avi_chunks,
    is_truncated,
)
from .packets import (
    allows_discontinuities,
    build_packet_table,
    decode_packets,
    get_container_format,
    iter_packets,
    open_video_stream,
)
from .timestamps import repair_timestamps

MAX_REORDER_DEPTH = 16  # The maximum distance between a frame's decode and presentation index.
# Codecs that yield one frame per packet, in addition to those that FFmpeg marks as intra-only.
_ONE_FRAME_PER_PACKET_CODECS = {"av1", "ffv1", "h264", "hevc", "mpeg4", "png", "vp9"}
_FORMATS_WITH_PTS = {"flv", "matroska", "mov", "mpegts"}
_FORMATS_WITHOUT_DURATION = {"mpeg", "nut"}  # Only a corrupt last frame reveals truncation.
_MPEG4_VOP_START_CODE = b"\0\0\1\xb6"  # Begins a video object plane (VOP), which is one frame.
_MAX_PLACEHOLDER_BYTES = 19  # An MPEG-4 packet up to this size may be a non-coded VOP.
_MAX_TRIAL_PACKETS = 64  # If this many packets yield no frame, the whole video is decoded.
_MIN_FRAMES_FOR_SCAN = 2000  # From this length, the ability to seek outweighs one full decode.
_MAX_CODEC_FPS = 1000  # A higher value is the codec's clock rate, not its frame rate.


@dataclass(frozen=True, eq=False)
class PacketMap:
    """The mapping from a video's frames to its packets."""

    packets: np.ndarray  #: The result of ``build_packet_table``.
    packet_indices: np.ndarray  #: The packet of each frame, or -1.
    frame_format: FrameFormat
    is_ordered: bool  #: False if ``packet_indices`` may not be in presentation order.
    container_format: str
    period: float  #: Seconds per frame, according to the stream header.
    is_probed: bool  #: Whether the file was opened with ``probe``, which decoding must repeat.
    #: The frames that follow a corrupt byte range which the demuxer skipped.
    gaps: np.ndarray = field(default_factory=lambda: np.zeros(0, int))


@dataclass(frozen=True)
class ScanResult:
    """The outcome of decoding a whole video."""

    packets: np.ndarray
    packet_indices: np.ndarray  #: The packet of each decoded frame, or -1.
    is_corrupt: np.ndarray  #: Whether the decoder concealed errors in each decoded frame.
    failed_packets: list[int]  #: The indices of the packets that the decoder rejected.
    frame_format: FrameFormat
    has_fields: bool  #: Whether a frame may consist of two packets, one per field.
    period: float


def build_index(path: str) -> FrameIndex:
    """Return the frame count and times of a video; raise ValueError if it is truncated."""
    with open_video_stream(path) as stream:
        limits.check_frame_count(len(stream.index_entries))  # MP4 and AVI index every frame.
        remaining_packets = islice(iter_packets(stream), limits.MAX_FRAMES + 1)
        first_packets = list(islice(remaining_packets, _MAX_TRIAL_PACKETS))
        start_code = _MPEG4_VOP_START_CODE if stream.codec_context.name == "mpeg4" else b""
        packets = build_packet_table(chain(first_packets, remaining_packets), start_code)
        if not len(packets):
            raise ValueError("it has no frames")
        _check_limits(stream, packets)
        if is_truncated(path, stream, packets):
            raise _make_truncation_error(packets)
        packet_map = _map_frames(path, stream, packets, first_packets)
        seconds = _get_timestamps(stream, packet_map) * float(stream.time_base)
        times = repair_timestamps(seconds, packet_map.period, allows_discontinuities(stream))
        limits.check_duration(times[-1])
        if can_skip_corrupt_data(stream, packets):
            frame_packets = packet_map.packets[packet_map.packet_indices]
            packet_map = replace(packet_map, gaps=find_gaps(path, frame_packets, times))
    frame_format = packet_map.frame_format
    return FrameIndex(len(times), frame_format.shape, frame_format.dtype, times, packet_map)


def _check_limits(stream: Any, packets: np.ndarray) -> None:
    """Check the frame count and duration from the packets, before anything is decoded."""
    limits.check_frame_count(len(packets))
    seconds = packets["dts"][~np.isnan(packets["dts"])] * float(stream.time_base)
    if len(seconds):
        period = _get_frame_period(stream)
        limits.check_duration(
            repair_timestamps(seconds, period, allows_discontinuities(stream))[-1]
        )


def _make_truncation_error(packets: np.ndarray) -> ValueError:
    return ValueError(f"it is cut short after {len(packets)} frames; copy or export it again")


def _map_frames(path: str, stream: Any, packets: np.ndarray, first_packets: list[Any]) -> PacketMap:
    """Assume one frame per packet, unless a trial decode of ``first_packets`` contradicts that."""
    container_format, indices = get_container_format(stream), _predict_frame_order(stream, packets)
    if indices is None:
        return _map_frames_by_decoding(path, container_format)
    trial_indices = _select_trial_packets(stream, packets, indices)
    frames = list(decode_packets(stream, enumerate(first_packets[: trial_indices.max() + 1])))
    if not frames:
        return _map_frames_by_decoding(path, container_format, expected_indices=indices)
    # A codec may reorder frames whose container records only the decode order.
    is_ordered = not stream.codec_context.has_b_frames or bool((indices[1:] < indices[:-1]).any())
    needs_order = not is_ordered and len(indices) >= _MIN_FRAMES_FOR_SCAN
    if len(frames) < len(trial_indices) or _may_be_field_coded(stream, frames[0]) or needs_order:
        return _map_frames_by_decoding(path, container_format)
    frame_format, period = read_frame_format(frames[0], stream), _get_frame_period(stream)
    return PacketMap(
        packets, indices, frame_format, is_ordered, container_format, period, is_probed=False
    )


def _predict_frame_order(stream: Any, packets: np.ndarray) -> np.ndarray | None:
    """Return the packet indices in presentation order, or None if that requires decoding."""
    codec, container_format = stream.codec_context.codec, get_container_format(stream)
    yields_frame = ~packets["is_discarded"]
    if codec.canonical_name == "mpeg4":
        yields_frame &= packets["size"] > 1  # DivX and Xvid write one byte for a skipped frame.
        if _may_have_empty_packets(packets[yields_frame]):
            return None
    indices = np.flatnonzero(yields_frame)
    if not len(indices):
        return None
    if codec.intra_only:
        return indices
    if not packets["is_keyframe"][0] or codec.canonical_name not in _ONE_FRAME_PER_PACKET_CODECS:
        return None
    if container_format not in _FORMATS_WITH_PTS:
        is_reliable = container_format == "avi" and codec.canonical_name in ("ffv1", "mpeg4")
        return indices if is_reliable else None
    timestamps = packets["pts"][indices]
    order = np.argsort(timestamps, kind="stable")
    max_displacement = np.abs(order - np.arange(len(order))).max()
    is_unreliable = (
        np.isnan(timestamps).any()
        or timestamps.min() < packets["pts"][0]  # These frames refer to removed packets.
        or max_displacement > MAX_REORDER_DEPTH
        or (max_displacement > 0 and (np.diff(timestamps[order]) == 0).any())
        or (allows_discontinuities(stream) and (np.diff(packets["dts"]) < 0).any())
    )
    return None if is_unreliable else indices[order]


def _may_have_empty_packets(packets: np.ndarray) -> bool:
    """Return whether any of these MPEG-4 packets may yield no frame.

    A placeholder is certain to yield a frame only if it stands for a B-frame that DivX or Xvid has
    packed into an earlier packet.
    """
    frame_counts = np.where(packets["size"] <= _MAX_PLACEHOLDER_BYTES, 0, packets["n_frames"])
    pending_counts = np.cumsum(frame_counts.astype(int) - 1)
    return bool(((pending_counts < 0) | (pending_counts > 1)).any())


def _select_trial_packets(stream: Any, packets: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the prefix of ``indices`` that must decode for the rest to be trusted."""
    if stream.codec_context.name != "mpeg4":
        return indices[:1]
    # The second frame may refer to a removed packet, and the decoder may not unpack B-frames.
    first_placeholder = np.argmax(packets["size"][indices] <= _MAX_PLACEHOLDER_BYTES)
    return indices[: max(2, first_placeholder + 1)]


def _may_be_field_coded(stream: Any, frame: Any) -> bool:
    return bool(frame.interlaced_frame and stream.codec_context.name == "h264")


def _get_frame_period(stream: Any) -> float:
    """Return the seconds per frame to use for a stream without timestamps."""
    fps = float(stream.codec_context.framerate or 0)
    return 1 / (fps if 0 < fps <= _MAX_CODEC_FPS else float(stream.guessed_rate or DEFAULT_FPS))


def scan_video(path: str) -> ScanResult:
    """Decode a whole video to determine which packets yield frames."""
    with open_video_stream(path, probe=True) as stream:
        packets = build_packet_table(iter_packets(stream))
    indices, is_corrupt = array("q"), array("b")  # A list needs five times the memory.
    failed_packets: list[int] = []
    frame_format, has_fields = None, False
    with open_video_stream(path, probe=True) as stream:
        stream.codec_context.options = {"skip_loop_filter": "all", "skip_idct": "all"}
        for frame in decode_packets(stream, enumerate(iter_packets(stream)), failed_packets):
            frame_format = frame_format or read_frame_format(frame, stream)
            has_fields = has_fields or _may_be_field_coded(stream, frame)
            indices.append(-1 if frame.pts is None else frame.pts)
            is_corrupt.append(frame.is_corrupt)
        period = _get_frame_period(stream)
    if frame_format is None:
        raise ValueError("it is corrupt: none of its frames can be decoded")
    frame_arrays = np.array(indices), np.array(is_corrupt, bool)
    return ScanResult(packets, *frame_arrays, failed_packets, frame_format, has_fields, period)


def _map_frames_by_decoding(
    path: str, container_format: str, expected_indices: np.ndarray | None = None
) -> PacketMap:
    """Map frames by a full decode. ``expected_indices`` count as frames even if they fail."""
    scan = scan_video(path)
    last_packet = len(scan.packets) - 1
    is_last_corrupt = scan.is_corrupt[scan.packet_indices == last_packet].any()
    has_bad_end = is_last_corrupt or last_packet in scan.failed_packets
    if has_bad_end and container_format in _FORMATS_WITHOUT_DURATION:
        raise _make_truncation_error(scan.packets)
    indices = expected_indices
    if indices is None or scan.has_fields or len(scan.packet_indices) >= len(indices):
        indices = _insert_lost_frames(scan)
    is_ordered = indices.min() >= 0 and len(np.unique(indices)) == len(indices)
    return PacketMap(
        scan.packets, indices, scan.frame_format, is_ordered, container_format, scan.period, True
    )


def _insert_lost_frames(scan: ScanResult) -> np.ndarray:
    """Return the packet indices of the decoded frames and of those that failed to decode."""
    packets, decoded = scan.packets, scan.packet_indices
    is_lost = np.zeros(len(packets), bool)
    is_lost[scan.failed_packets] = True
    if is_lost.any() and not scan.has_fields:  # Later frames may be dropped without an error.
        is_lost |= (np.cumsum(is_lost) > 0) & (packets["size"] > _MAX_PLACEHOLDER_BYTES)
    # A recording may start between keyframes. Packets before the first keyframe are not frames.
    is_lost &= (np.cumsum(packets["is_keyframe"]) > 0) & ~packets["is_discarded"]
    is_lost[decoded[decoded >= 0]] = False
    lost = np.flatnonzero(is_lost)
    return np.insert(decoded, np.searchsorted(np.maximum.accumulate(decoded), lost), lost)


def _get_timestamps(stream: Any, packet_map: PacketMap) -> np.ndarray:
    """Return the timestamp of each frame in units of ``stream.time_base``, or NaN."""
    packets, indices = packet_map.packets, packet_map.packet_indices
    if packet_map.container_format != "avi":
        return np.where(indices < 0, np.nan, packets["pts"][indices])
    # AVI has no timestamps: the time of a frame is the ordinal of its chunk.
    ordinals = packets["dts"].copy()
    if has_missing_avi_chunks(stream, packets):  # The dts counts only chunks that were read.
        by_position = {e.pos + AVI_CHUNK_HEADER_BYTES: e.timestamp for e in stream.index_entries}
        if all(position in by_position for position in packets["position"]):
            ordinals = np.array([by_position[position] for position in packets["position"]], float)
    # One-byte packets after the first frame are encoder delay, and take no time.
    ordinals[0] = ordinals[np.cumprod(packets["size"][1:] == 1).sum()]
    return np.sort(ordinals[indices])
