"""Random access to video frames. A frame's pixels do not depend on which others are requested."""

import warnings
from collections.abc import Generator, Iterator
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import Any

import av
import numpy as np
from av.video.frame import PictureType

from .._utils.run_lengths import find_true_runs
from .ffmpeg_index import MAX_REORDER_DEPTH, PacketMap, scan_video
from .frame_conversion import FrameConverter, read_frame_format
from .frame_index import FrameIndex
from .packets import decode_packets, get_container_format, iter_packets, open_video_stream

# Like intra-only codecs, these can start at a keyframe once they have decoded the first packet.
_SEEKABLE_CODECS = {
    *("av1", "ffv1", "h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4", "msmpeg4v3", "png"),
    *("vp8", "vp9", "wmv2"),
}
_SEEKABLE_FORMATS = {"avi", "flv", "matroska", "mov", "mpegts", "mxf"}
_MIN_SKIP_FRAMES = 2 * MAX_REORDER_DEPTH  # The decoder cannot have read ahead to the keyframe.
_MIN_SEEK_PACKETS = 256  # Shorter distances are covered by demuxing.
# A run of lost frames is an error if it exceeds both of these limits.
_MAX_LOST_SECONDS = 0.5
_MAX_LOST_FRAMES = 2
_MAX_LOST_FRACTION = 0.25  # Of all frames.
_LOSS_ADVICE = "copy or export it again, or read a range without these frames"


def decode_frames(
    path: str, frame_index: FrameIndex, indices: np.ndarray, color: bool, factor: int, exact: bool
) -> Iterator[np.ndarray]:
    """Yield the frames at ``indices``, converted as ``FrameConverter`` describes."""
    _check_gaps(path, frame_index, indices)
    packet_map, n_decoded = frame_index.locations, 0
    convert_frame = FrameConverter(packet_map.frame_format, color, factor)
    options = {} if exact else {"skip_loop_filter": "noref"}
    with open_video_stream(path, packet_map.is_probed, packet_map.container_format) as stream:
        stream.codec_context.options = options
        for frame in _decode_with_seeking(stream, packet_map, indices):
            yield convert_frame(frame)
            n_decoded += 1
    if n_decoded < len(indices):
        frames = _decode_sequentially(path, frame_index, indices[n_decoded:], options)
        yield from map(convert_frame, frames)


def read_image(path: str, color: bool) -> np.ndarray:
    """Decode an image file."""
    with open_video_stream(path) as stream:
        frame = next(decode_packets(stream, enumerate(iter_packets(stream))), None)
        if frame is None or frame.is_corrupt:
            raise ValueError("it is corrupt or cut short")
        return FrameConverter(read_frame_format(frame, stream), color, 1)(frame)


class _PacketCursor:
    """Iterates over the (index, packet) pairs of a stream, and can skip forward."""

    def __init__(self, stream: Any, table: np.ndarray) -> None:
        self.stream, self.table = stream, table
        self.packets, self.next_index = iter_packets(stream), 0
        self.pending: list[Any] = []  # The packet that ``skip_to`` found, until it is consumed.

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        pending, self.pending = self.pending, []
        for packet in chain(pending, self.packets):
            self.next_index += 1
            yield self.next_index - 1, packet

    def skip_to(self, index: int) -> bool:
        """Continue at the packet ``index``, and return whether it was found."""
        record, distance = self.table[index], index - self.next_index
        timestamp = np.fmin(record["pts"], record["dts"])
        is_locatable = record["position"] >= 0 and not np.isnan(timestamp)
        if distance > _MIN_SEEK_PACKETS and is_locatable and self._can_seek:
            packet = self._seek_packet(int(timestamp), record["position"])
        else:
            packet = next(islice(self.packets, distance, None), None) if distance >= 0 else None
        if packet is None:
            return False
        self.pending, self.next_index = [packet], index
        return (packet.size, packet.pts or 0) == (record["size"], np.nan_to_num(record["pts"]))

    def _seek_packet(self, timestamp: int, position: int) -> Any:
        """Return the first packet at or after the byte offset ``position``, or None."""
        try:
            self.stream.container.seek(timestamp, stream=self.stream)
        except av.FFmpegError:
            return None
        self.packets = iter_packets(self.stream)
        return next((packet for packet in self.packets if (packet.pos or 0) >= position), None)

    @cached_property
    def _can_seek(self) -> bool:
        has_clock_reset = (np.diff(self.table["dts"][self.table["is_keyframe"]]) <= 0).any()
        return get_container_format(self.stream) in _SEEKABLE_FORMATS and not has_clock_reset


def _decode_with_seeking(stream: Any, packet_map: PacketMap, indices: np.ndarray) -> Iterator[Any]:
    """Yield the frames at ``indices``, skipping unneeded packets. Stop early at any anomaly."""
    decoder, packet_indices = stream.codec_context, packet_map.packet_indices
    cursor = _PacketCursor(stream, packet_map.packets)
    if decoder.name == "h264" and packet_map.is_ordered:
        # Without probing, the decoder would drop frames until it has detected the depth.
        decoder.reorder_depth = max(decoder.reorder_depth, _compute_reorder_depth(packet_indices))
    packet_to_frame = np.full(len(packet_map.packets), -1)
    packet_to_frame[packet_indices] = np.arange(len(packet_indices))
    is_requested = np.zeros(len(packet_map.packets), bool)
    for keyframe, run in _split_at_keyframes(decoder.codec, packet_map, indices):
        if keyframe:
            if not cursor.next_index:  # The first packet may configure the decoder.
                list(decode_packets(stream, islice(cursor, 1)))
            decoder.flush_buffers()
            if not cursor.skip_to(packet_indices[keyframe]):
                return
        is_requested[packet_indices[np.append(run, keyframe)]] = True
        can_filter = packet_map.is_ordered and not packet_map.is_probed
        packets = _filter_packets(decoder, cursor, is_requested) if can_filter else cursor
        failed_packets: list[int] = []
        frames = decode_packets(stream, packets, failed_packets)
        if packet_map.is_ordered:
            indexed = ((-1 if f.pts is None else packet_to_frame[f.pts], f) for f in frames)
        else:
            indexed = enumerate(frames)  # type: ignore[assignment]
        if (yield from _select_frames(indexed, keyframe, run, failed_packets)) < len(run):
            return


def _compute_reorder_depth(packet_indices: np.ndarray) -> int:
    """Return how many frames a decoder must buffer to output them in presentation order."""
    # Timsort takes linear time, because the indices are nearly sorted.
    decode_order = np.argsort(np.argsort(packet_indices, stable=True), stable=True)
    return int((decode_order - np.arange(len(packet_indices))).max())


def _is_seekable(codec: Any, packet_map: PacketMap) -> bool:
    return (codec.intra_only or codec.canonical_name in _SEEKABLE_CODECS) and packet_map.is_ordered


def _list_keyframes(packet_map: PacketMap) -> np.ndarray:
    is_keyframe = packet_map.packets["is_keyframe"][packet_map.packet_indices]
    return np.flatnonzero(np.append(True, is_keyframe[1:]))


def find_entry_frames(path: str, packet_map: PacketMap) -> np.ndarray:
    """Return the indices of the frames at which decoding can start."""
    with open_video_stream(path, packet_map.is_probed, packet_map.container_format) as stream:
        is_seekable = _is_seekable(stream.codec_context.codec, packet_map)
    return _list_keyframes(packet_map) if is_seekable else np.zeros(1, int)


def _split_at_keyframes(
    codec: Any, packet_map: PacketMap, indices: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Split ``indices`` into runs where skipping saves time; yield (starting keyframe, run)."""
    n_skipped = indices[-1] + 1 - len(indices)
    if not _is_seekable(codec, packet_map) or n_skipped < _MIN_SKIP_FRAMES:
        yield 0, indices
        return
    keyframes = _list_keyframes(packet_map)
    preceding_keyframes = keyframes[np.searchsorted(keyframes, indices, "right") - 1]
    is_skip = preceding_keyframes - np.append(0, indices[:-1]) > _MIN_SKIP_FRAMES
    starts = np.union1d(0, np.flatnonzero(is_skip))
    for start, run in zip(starts, np.split(indices, starts[1:]), strict=True):
        yield (preceding_keyframes[start] if is_skip[start] else 0), run


def _filter_packets(
    decoder: Any, cursor: _PacketCursor, is_requested: np.ndarray
) -> Iterator[tuple[int, Any]]:
    """Skip the frames that are neither requested nor referenced by other frames."""
    is_intra_only, is_h264 = decoder.codec.intra_only, decoder.name == "h264"
    for index, packet in cursor:
        if is_h264:
            decoder.skip_frame = "DEFAULT" if is_requested[index] else "NONREF"
        if is_requested[index] or not is_intra_only:
            yield index, packet


def _select_frames(
    frames: Iterator[tuple[int, Any]], keyframe: int, indices: np.ndarray, failed_packets: list[int]
) -> Generator[Any, None, int]:
    """Yield the frames at ``indices`` up to the first decoding error, and return their count."""
    n_selected, is_synced = 0, keyframe == 0
    for index, frame in frames:
        if index < keyframe:
            continue
        # With intra refresh, a keyframe is only a recovery point and does not decode completely.
        is_synced = is_synced or (index == keyframe and frame.pict_type == PictureType.I)
        if failed_packets or frame.is_corrupt or not is_synced or index > indices[n_selected]:
            break
        if index == indices[n_selected]:
            yield frame
            n_selected += 1
            if n_selected == len(indices):
                break
    return n_selected


@lru_cache(maxsize=64)
def _find_substitutes(path: str, frame_index: FrameIndex) -> tuple[np.ndarray, ...]:
    """Return per frame: its index in the decoder's output, and whether it is lost or corrupt."""
    scan = scan_video(path)
    n_decoded = len(scan.packet_indices)
    is_lost = ~np.isin(frame_index.locations.packet_indices, scan.packet_indices)
    is_lost &= n_decoded < frame_index.count
    output_indices = np.clip(np.cumsum(~is_lost) - 1, 0, n_decoded - 1)
    return output_indices, is_lost, scan.is_corrupt[output_indices]


def _decode_sequentially(
    path: str, frame_index: FrameIndex, indices: np.ndarray, options: dict[str, str]
) -> Iterator[Any]:
    """Decode from the start of the file. A lost frame repeats the last decoded frame."""
    output_indices, is_lost, is_corrupt = _find_substitutes(path, frame_index)
    _check_lost_frames(frame_index, is_lost, indices)
    for mask, problem in (
        (is_lost, "cannot be decoded and repeat the previous frame"),
        (is_corrupt & ~is_lost, "are corrupt and were decoded with error concealment"),
    ):
        if mask[indices].any():
            extent = f"{mask.sum()} of {frame_index.count}, starting at frame {mask.argmax()}"
            warnings.warn(f"{path} has frames that {problem} ({extent}).", stacklevel=2)
    with open_video_stream(path, probe=True) as stream:
        stream.codec_context.options = options
        frames, position = decode_packets(stream, enumerate(iter_packets(stream))), -1
        for index in indices:
            for _ in range(output_indices[index] - position):
                frame = next(frames, None)
            if frame is None:
                raise ValueError(f"it is corrupt: frame {index} cannot be decoded")
            position = output_indices[index]
            yield frame


def _exceeds_loss_limit(n_frames: float, period: float) -> bool:
    return n_frames > _MAX_LOST_FRAMES and n_frames * period > _MAX_LOST_SECONDS


def _check_gaps(path: str, frame_index: FrameIndex, indices: np.ndarray) -> None:
    """Raise ValueError if ``indices`` span a long gap of missing packets; warn for a short one."""
    gaps, times = frame_index.locations.gaps, np.asarray(frame_index.times)
    gaps = gaps[(indices[0] < gaps) & (gaps <= indices[-1])]
    if not len(gaps):
        return
    steps = np.diff(times)
    period, longest_gap = np.median(steps), gaps[steps[gaps - 1].argmax()]
    start, end = times[longest_gap - 1 : longest_gap + 1]
    problem = f"is corrupt: the frames between {start:.2f} s and {end:.2f} s are lost"
    if _exceeds_loss_limit((end - start) / period - 1, period):
        raise ValueError(f"it {problem}; {_LOSS_ADVICE}")
    warnings.warn(f"{path} {problem}. The other frames keep their times.", stacklevel=2)


def _check_lost_frames(frame_index: FrameIndex, is_lost: np.ndarray, indices: np.ndarray) -> None:
    """Raise ValueError if a requested frame is lost, and the loss exceeds a limit."""
    if not is_lost[indices].any():
        return
    n_frames, n_lost = frame_index.count, is_lost.sum()
    period = np.asarray(frame_index.times)[-1] / max(n_frames - 1, 1)
    for start, stop in find_true_runs(is_lost):
        is_requested = np.searchsorted(indices, start) < np.searchsorted(indices, stop)
        if is_requested and _exceeds_loss_limit(stop - start, period):
            raise ValueError(f"its frames {start} to {stop - 1} cannot be decoded; {_LOSS_ADVICE}")
    if n_lost > max(_MAX_LOST_FRAMES, _MAX_LOST_FRACTION * n_frames):
        raise ValueError(f"{n_lost} of {n_frames} frames cannot be decoded; {_LOSS_ADVICE}")
