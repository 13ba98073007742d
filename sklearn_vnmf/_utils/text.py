"""Text formatting for messages."""

from collections.abc import Iterable
from typing import Any

MAX_LISTED_ITEMS = 5


def format_list(items: Iterable[Any], max_count: int = MAX_LISTED_ITEMS) -> str:
    """Join the first ``max_count`` items with commas, and append the number of omitted items."""
    texts = [str(item) for item in items]
    suffix = f" and {len(texts) - max_count} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix
