"""The label file of a session, with its lock, its revision number and its undo history."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import filelock

from .._utils.atomic_write import check_output_path, write_bytes_atomically
from .label_table import read_label_table, serialize_labels
from .labels import Interval, Labels
from .recording import Recording

_MAX_UNDO_COUNT = 200


class RevisionConflictError(ValueError):
    """An edit was based on labels that have since changed."""


class LabelStore:
    """Keeps ``labels`` equal to the content of a file. It is not thread-safe.

    Attributes
    ----------
    labels : Labels
        It changes only after the file has been written.
    revision : int
        Increases with each edit, and with each change that another program makes to the file.
    notes : list of str
        The warnings from reading the file.
    """

    labels: Labels
    _content: bytes | None  # The bytes that were last read or written.
    _recordings: Sequence[Recording]

    def __init__(self, path: Any, recordings: Sequence[Recording]) -> None:
        self.path = Path(path).expanduser().absolute()
        check_output_path(self.path, overwrite=True)
        target = self.path.resolve()
        # The operating system releases this lock when the process ends.
        self._lock = filelock.FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise OSError(
                f"{path} is open in another annotation server. Use its page, or stop it first."
            ) from None
        self.revision = 0
        self._history: deque[tuple[Labels, Interval | None]] = deque(maxlen=_MAX_UNDO_COUNT)
        try:
            self._load(self._read_content(), recordings)
        except BaseException:
            self.close()
            raise

    @property
    def can_undo(self) -> bool:
        """Whether there is an edit to undo."""
        return bool(self._history)

    def close(self) -> None:
        """Release the lock."""
        self._lock.release()

    def refresh(self) -> None:
        """Read the file again if another program has changed it, and clear the undo history.

        An invalid file raises a ValueError. A deleted one is written again by the next edit.
        """
        content = self._read_content()
        if content not in (None, self._content):
            self._reload(content, self._recordings)

    def set_recordings(self, recordings: Sequence[Recording]) -> None:
        """Read the file again for ``recordings``, which start with the previous ones."""
        if self._content is not None and not self.path.exists():
            self._write(self.labels)
        self._reload(self._read_content(), recordings)

    def check_revision(self, revision: int) -> None:
        """Raise RevisionConflictError unless ``revision`` is that of the file."""
        self.refresh()
        if revision != self.revision:
            raise RevisionConflictError(
                f"{self.path.name} was changed in another tab or program, and has been reloaded."
            )

    def commit(self, labels: Labels, interval: Interval | None = None) -> None:
        """Write ``labels``, which an edit of ``interval`` returned."""
        previous_labels = self.labels
        if labels != previous_labels:
            self._write(labels)
            self._history.append((previous_labels, interval))

    def undo(self) -> Interval | None:
        """Revert the last commit, and return its interval."""
        if not self._history:
            raise ValueError("There is no edit to undo.")
        self._write(self._history[-1][0])
        return self._history.pop()[1]

    def _read_content(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None

    def _load(self, content: bytes | None, recordings: Sequence[Recording]) -> None:
        self.labels, self._headings, self.notes = read_label_table(self.path, recordings)
        self._content, self._recordings = content, recordings

    def _reload(self, content: bytes | None, recordings: Sequence[Recording]) -> None:
        old_labels = self.labels
        self._load(content, recordings)
        # The page's keys follow the order of the behaviours.
        names = dict.fromkeys([*old_labels.behaviours, *self.labels.behaviours])
        behaviours = tuple(name for name in names if name in self.labels.behaviours)
        self.labels = replace(self.labels, behaviours=behaviours, skipped=old_labels.skipped)
        self._history.clear()
        self.revision += 1

    def _write(self, labels: Labels) -> None:
        content = serialize_labels(labels, self._headings, self.path)
        write_bytes_atomically(self.path, content)
        self.labels, self._content = labels, content
        self.revision += 1
