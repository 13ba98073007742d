"""Detection of files with identical content, with as few reads as possible."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from .._video import reader

_SAMPLE_BYTES = 4096


def _get_file_sizes(path: str) -> Hashable:
    return tuple(os.path.getsize(member) for member in reader.list_member_files(path))


def _read_middle_bytes(path: str) -> Hashable:
    members = reader.list_member_files(path)
    member = members[len(members) // 2]
    with open(member, "rb") as file:
        file.seek(os.path.getsize(member) // 2)
        return file.read(_SAMPLE_BYTES)


def _compute_digests(path: str) -> Hashable:
    digests = []
    for member in reader.list_member_files(path):
        with open(member, "rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return tuple(digests)


def find_collisions[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Group ``items`` by ``key``, and return the groups that have more than one item."""
    buckets = defaultdict(list)
    for item in items:
        buckets[key(item)].append(item)
    return [bucket for bucket in buckets.values() if len(bucket) > 1]


def compute_content_keys(paths: Sequence[Any]) -> list[str]:
    """Return a key for each video or image directory that links and exact copies share."""
    real_paths = [os.path.realpath(path) for path in paths]
    buckets = [[path for path in dict.fromkeys(real_paths) if reader.list_member_files(path)]]
    for key in _get_file_sizes, _read_middle_bytes, _compute_digests:  # In order of cost.
        buckets = [refined for bucket in buckets for refined in find_collisions(bucket, key)]
    originals = {duplicate: bucket[0] for bucket in buckets for duplicate in bucket}
    return [originals.get(path, path) for path in real_paths]
