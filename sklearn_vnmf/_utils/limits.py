"""Size limits of the input."""

MAX_FRAME_SIDE = 16_384
MAX_DAYS = 31
MAX_FRAMES = 50_000_000  # 19 days at 30 frames per second. Indexing needs about 110 bytes each.
MAX_LOADED_BYTES = 16 * 2**30


def check_frame_size(height: int, width: int) -> None:
    """Raise ValueError if ``height`` or ``width`` exceeds ``MAX_FRAME_SIDE``."""
    if max(height, width) > MAX_FRAME_SIDE:
        raise ValueError(
            f"its frames of {width} x {height} pixels exceed the limit of {MAX_FRAME_SIDE} per "
            "side; scale it down"
        )


def check_duration(seconds: float) -> None:
    """Raise ValueError if ``seconds`` exceeds ``MAX_DAYS``."""
    if (days := seconds / 86_400) > MAX_DAYS:
        raise ValueError(f"its {days:.2f} days exceed the limit of {MAX_DAYS} days; split it")


def check_frame_count(n_frames: int) -> None:
    """Raise ValueError if ``n_frames`` exceeds ``MAX_FRAMES``."""
    if n_frames > MAX_FRAMES:
        raise ValueError(f"it exceeds the limit of {MAX_FRAMES:,} frames; split it")
