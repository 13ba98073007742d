"""Demuxing and decoding of packets with PyAV.

Timestamps may repeat, jump or be missing, so they cannot identify a frame. Each packet's ``pts`` is
therefore replaced by its index before decoding, and the decoder propagates that to the frame.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import av
import numpy as np

_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg would render a text file as a video.
_PACKET_DTYPE = np.dtype(
    [
        *((name, float) for name in ("pts", "dts")),  # NaN where missing.
        ("duration", np.float32),
        ("position", np.int64),
        ("size", np.int32),
        ("n_frames", np.uint8),  # Saturates at 255.
        *((name, bool) for name in ("is_keyframe", "is_discarded", "is_corrupt")),
    ]
)


@contextmanager
def open_video_stream(
    path: str, probe: bool = False, container_format: str | None = None, **options: str
) -> Iterator[Any]:
    """Yield the first video stream of a file.

    With ``probe``, FFmpeg decodes the first frames, which can take as long as reading a short clip.
    Passing ``container_format`` skips format detection. ``options`` are FFmpeg's demuxer options.
    """
    # With a file object and no protocols, neither the name nor a playlist can open another source.
    options |= {"protocol_whitelist": "none"} | ({} if probe else {"codec_whitelist": "none"})
    try:
        with (
            open(path, "rb") as file,
            av.open(file, "r", container_format, container_options=options) as container,
        ):
            cover_art = av.stream.Disposition.attached_pic
            streams = [s for s in container.streams.video if not s.disposition & cover_art]
            decoder = streams[0].codec_context if streams else None
            if decoder is None or decoder.name in _TEXT_CODECS:
                raise ValueError("it has no video stream that FFmpeg can decode")
            decoder.thread_count = 1  # Parallelism is across clips.
            yield streams[0]
    except av.FFmpegError as error:
        raise ValueError(f"it is corrupt, cut short or not a video ({error.strerror})") from error


def get_container_format(stream: Any) -> str:
    """Return FFmpeg's name of the container format: "mov" for MP4, "matroska" for WebM."""
    return stream.container.format.name.split(",")[0]


def allows_discontinuities(stream: Any) -> bool:
    """Return whether the container format allows timestamp discontinuities, as MPEG-TS does."""
    return bool(stream.container.format.flags & av.format.Flags.ts_discont.value)


def iter_packets(stream: Any) -> Iterator[Any]:
    """Yield the non-empty packets of a stream, from the current file position."""
    return (packet for packet in stream.container.demux(stream) if packet.size)


def build_packet_table(packets: Iterable[Any], start_code: bytes = b"") -> np.ndarray:
    """Return a record per packet. ``n_frames`` counts the occurrences of ``start_code``."""
    records = (
        (
            np.nan if packet.pts is None else packet.pts,
            np.nan if packet.dts is None else packet.dts,
            packet.duration or 0,
            -1 if packet.pos is None else packet.pos,
            packet.size,
            min(bytes(packet).count(start_code), 255) if start_code else 1,
            packet.is_keyframe,
            packet.is_discard,
            packet.is_corrupt,
        )
        for packet in packets
    )
    return np.fromiter(records, _PACKET_DTYPE)


def decode_packets(
    stream: Any, packets: Iterable[tuple[int, Any]], failed_packets: list[int] | None = None
) -> Iterator[Any]:
    """Decode (index, packet) pairs. The ``pts`` of each frame is the index of its packet.

    The indices of the packets that the decoder rejects are appended to ``failed_packets``.
    """
    decoder = stream.codec_context
    for index, packet in packets:
        packet.pts = packet.dts = index
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            if failed_packets is not None:
                failed_packets.append(index)
        else:
            yield from frames
    with suppress(av.FFmpegError):  # The caller detects frames that are lost while flushing.
        yield from decoder.decode(None)
    decoder.flush_buffers()
