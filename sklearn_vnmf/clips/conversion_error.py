"""The error for a column of clips that is passed to an estimator of numeric features."""

import sys
from types import CodeType
from typing import NoReturn

_MONITORING_TOOL_ID = 4  # CPython reserves 0, 1, 2 and 5 for debuggers, profilers and the like.
_RAISING_FUNCTIONS = "raise_conversion_error", "__float__"


class ClipConversionError(TypeError):
    """A clip was converted to a scalar."""


def raise_conversion_error(name: str, shape: tuple[int, ...]) -> NoReturn:
    """Raise the error of ``float(clip)``, which names the pipeline steps that are missing."""
    if len(shape) == 2:
        content, missing_steps = "a sequence (frames, features)", ""
    else:
        content, missing_steps = "a stack of frames", "ComplexCellPooling and then "
    _unmask_next_error()
    raise ClipConversionError(
        f"{name} is {content} of shape {shape}, but the estimator that received it requires one "
        f"row of numbers per clip. Insert {missing_steps}TemporalPooling or TemporalEmbedding "
        "before that estimator."
    )


def _unmask_next_error() -> None:
    """Move the message of the next ClipConversionError into the error that NumPy wraps it in.

    scikit-learn casts X to float, so ``__float__`` is the only method of a clip that it calls. If
    that fails for an indexable object, NumPy raises "setting an array element with a sequence",
    with the original error as its cause. A one-shot ``sys.monitoring`` callback replaces that
    message. If the tool ID is in use, the message remains in the cause.
    """
    monitoring = sys.monitoring

    def replace_message(code: CodeType, offset: int, error: BaseException) -> None:
        if isinstance(error, ClipConversionError) and code.co_name in _RAISING_FUNCTIONS:
            return  # It has not reached NumPy yet.
        monitoring.free_tool_id(_MONITORING_TOOL_ID)
        if isinstance(error.__cause__, ClipConversionError):
            error.args = error.__cause__.args
            error.__cause__ = None

    try:
        monitoring.use_tool_id(_MONITORING_TOOL_ID, __name__)
    except ValueError:
        return
    monitoring.register_callback(_MONITORING_TOOL_ID, monitoring.events.RAISE, replace_message)
    monitoring.set_events(_MONITORING_TOOL_ID, monitoring.events.RAISE)
