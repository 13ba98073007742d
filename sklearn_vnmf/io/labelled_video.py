"""Write a video with its labels and crop windows drawn on it, and recognize such videos."""

import os
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from .._utils.atomic_write import check_output_path, replace_atomically
from .._utils.introspection import flatten_steps, unwrap_model
from ..base import Stage
from ..clips.boxes import get_frame_box
from ..clips.clip import Clip
from ..clips.validation import as_clip
from ..timelines.colors import get_subject_color
from ..timelines.segments import as_timeline
from .extra_columns import get_subject_name

#: What follows the stem of a recording in the name of its labelled video.
LABELLED_SUFFIX = "_labelled.mp4"
_CODECS = {".mp4": "libx264", ".webm": "libvpx-vp9"}  # Browsers play both.
_TIME_BASE = Fraction(1, 90_000)
# The container's comment. Files on users' disks are recognized by it, so it must not change.
_COMMENT = "Labelled by sklearn-vnmf"


def write_labelled_video(
    path: Any,
    clip: Any,
    timeline: Any,
    *,
    windows: Any = None,
    colors: Mapping[Any, Any] | None = None,
    overwrite: bool = False,
) -> None:
    """Write a recording at its original size and in colour, with its labels and confidences.

    The video is encoded and tagged as limited-range BT.709. Its metadata marks it as labelled, so
    that directory searches do not load it as a recording.

    Parameters
    ----------
    path : path
        The output file, ending in ``.mp4`` or ``.webm``; browsers play both. It is written
        atomically.
    clip : path, array, Clip, or list of Clip
        The recording. Audio is not copied. An odd width or height is padded by one pixel. A list
        holds regions or subjects of one video, with the same frames. If the regions differ, the
        whole frame is written, and each is outlined and has its own captions. Captions name the
        clip's subject.
    timeline : list of Segment, or list of such lists
        As returned by :func:`label_timeline` or a segmenter. One timeline per item if ``clip`` is
        a list. Background has no caption, and ``UNSCORED`` time has a grey one.
    windows : array of shape (frames, 4), or list of such arrays, default=None
        A box (x, y, width, height) to draw in each frame, in the source's pixels, or NaN for none.
        One array or None per item if ``clip`` is a list.
    colors : dict, default=None
        A matplotlib colour per label. Other labels get their
        :func:`~sklearn_vnmf.plotting.get_label_color`, as in the displays.
    overwrite : bool, default=False
        Whether to replace an existing file. The recording itself is never replaced.

    Raises
    ------
    FileExistsError
        If ``path`` exists and ``overwrite`` is false.

    See Also
    --------
    sklearn_vnmf.plotting.TimelineDisplay : Plots the same labels over time.

    Examples
    --------
    >>> from sklearn_vnmf import Clip, write_labelled_video
    >>> write_labelled_video("labelled.mp4", "rat.mp4", [(1.5, 4, "groom")])  # doctest: +SKIP

    For two arenas in one video:

    >>> arenas = [Clip("rats.mp4", region=(x, 0, 320, 480)) for x in (0, 320)]
    >>> write_labelled_video("both.mp4", arenas, model.predict(arenas))  # doctest: +SKIP
    """
    from .video_overlay import Overlay, draw_overlays  # Pillow is slow to import.

    if Path(path).suffix.lower() not in _CODECS:
        raise ValueError(f"path must end in .mp4 or .webm, got {os.fspath(path)!r}.")
    clips, timelines, windows_per_clip = _as_parallel_lists(clip, timeline, windows)
    _check_not_an_input(path, clips)
    check_output_path(path, overwrite)
    clips = [as_clip(clip) for clip in clips]
    overlays = [
        Overlay(
            get_frame_box(clip),
            as_timeline(timeline),
            _validate_windows(windows, len(clip)),
            *_describe_subject(clip),
        )
        for clip, timeline, windows in zip(clips, timelines, windows_per_clip, strict=True)
    ]
    video = merge_regions(clips).in_color()
    encode_video(path, draw_overlays(video, overlays, colors), video)


def is_labelled_video(path: Any) -> bool:
    """Return whether ``path`` is an output of :func:`write_labelled_video`.

    Only the header of an ``.mp4`` or ``.webm`` file is read. An unreadable file gives False.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in _CODECS or not path.is_file():
        return False
    # FFmpeg must neither follow references to other files nor decode frames.
    options = {"protocol_whitelist": "none", "codec_whitelist": "none"}
    try:
        with open(path, "rb") as file, av.open(file, "r", container_options=options) as container:
            metadata = {key.lower(): value for key, value in container.metadata.items()}
    except av.FFmpegError, OSError, ValueError:
        return False
    return metadata.get("comment") == _COMMENT


def compute_crop_windows(
    model: Any, clip: Clip, intervals: list[tuple[float, float]]
) -> np.ndarray | None:
    """Return the model's crop window in each frame of ``clip``, or None if it does not crop.

    Each of ``intervals``, in seconds, is cropped separately. Frames outside them get NaN.
    """
    crop = flatten_steps(unwrap_model(model))[0]
    if not isinstance(crop, Stage):
        return None
    windows, times = np.full((len(clip), 4), np.nan), clip.seconds()
    for interval in intervals:
        first, stop = np.searchsorted(times, interval).tolist()
        if first == stop:
            continue
        excerpt = clip.reopened(start=clip.span.start + first, stop=clip.span.start + stop)
        cropped = crop.transform([excerpt])[0, 0]
        if getattr(cropped, "track", None) is None:
            return None
        frame_indices = np.arange(stop - first)
        for column, values in enumerate(cropped.track.T):
            windows[first:stop, column] = np.interp(frame_indices, cropped.frame_numbers, values)
    return windows


def _as_parallel_lists(clip: Any, timeline: Any, windows: Any) -> tuple[list[Any], ...]:
    """Return the arguments of ``write_labelled_video`` as three lists of equal length."""
    is_list = isinstance(clip, list | tuple) and len(clip) > 0
    if not (is_list and isinstance(clip[0], Clip | str | os.PathLike)):  # Or a list of frames.
        return [clip], [timeline], [windows]
    if windows is None:
        windows = [None] * len(clip)
    for name, values in ("timeline", timeline), ("windows", windows):
        if len(values) != len(clip):
            raise ValueError(
                f"{name} must have one item for each of the {len(clip)} clips, got {len(values)}."
            )
    return list(clip), list(timeline), list(windows)


def _check_not_an_input(path: Any, clips: Sequence[Any]) -> None:
    output_path = Path(path).expanduser()
    for source in clips:
        while isinstance(source, Clip):
            source = source.source
        if isinstance(source, str | os.PathLike) and output_path.exists():
            input_path = Path(source).expanduser()
            if input_path.exists() and output_path.samefile(input_path):
                raise ValueError(f"{path} is the recording itself. Choose another output path.")


def _validate_windows(windows: Any, n_frames: int) -> np.ndarray | None:
    if windows is None:
        return None
    if np.shape(windows) != (n_frames, 4):
        raise ValueError(
            f"windows must have a box for each frame, shape ({n_frames}, 4), got shape "
            f"{np.shape(windows)}."
        )
    return np.asarray(windows, float)


def _describe_subject(clip: Clip) -> tuple[str | None, np.ndarray | None, str | None]:
    """Return the subject's name and, if it has partners, its positions and its colour."""
    tracks = clip.get_frame_tracks()
    if tracks is None or clip.subject is None or len(tracks.subjects) == 1:
        return get_subject_name(clip), None, None
    index = tracks.get_subject_index(clip.subject)
    return get_subject_name(clip), tracks.positions[:, index], get_subject_color(index)


def merge_regions(clips: list[Clip]) -> Clip:
    """Return a clip that shows all of ``clips``: their common region, or the whole frame."""
    first = clips[0]
    for index, clip in enumerate(clips[1:], 1):
        if clip.is_file and first.is_file:
            has_same_source = os.path.samefile(clip.source, first.source)
        else:
            has_same_source = clip.source is first.source
        if not has_same_source or (clip.span, clip.fps) != (first.span, first.fps):
            raise ValueError(
                "The items of clip must be regions of one video with the same start, stop and "
                f"fps, but clip[{index}] differs from clip[0]."
            )
    has_one_region = all(clip.region == first.region for clip in clips)
    return first if has_one_region else first.reopened(region=None)


def encode_video(path: Any, frames: Iterable[np.ndarray], video: Clip) -> None:
    """Encode uint8 RGB ``frames``, which have the size and the timestamps of ``video``."""
    suffix = Path(path).suffix.lower()
    height, width = video.shape[1:3]
    padding = (0, height % 2), (0, width % 2), (0, 0)  # 4:2:0 chroma needs even sizes.
    rate = Fraction(len(video) / video.description.duration).limit_denominator(1001)
    options = {"movflags": "faststart"} if suffix == ".mp4" else {}
    reformatter = VideoReformatter()
    with (
        replace_atomically(path) as temporary_path,
        av.open(str(temporary_path), "w", suffix[1:], options=options) as container,
    ):
        container.metadata["comment"] = _COMMENT
        stream: Any = container.add_stream(_CODECS[suffix], rate, {"crf": "23"})
        codec = stream.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.pix_fmt, codec.time_base = "yuv420p", _TIME_BASE
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for time, image in zip(video.seconds(), frames, strict=True):
            # The encoder's implicit conversion would use BT.601, whatever the tags say.
            frame = reformatter.reformat(
                av.VideoFrame.from_ndarray(np.pad(image, padding, "edge"), "rgb24"),
                format=codec.pix_fmt,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
            )
            frame.pts, frame.time_base = round(time / _TIME_BASE), _TIME_BASE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
