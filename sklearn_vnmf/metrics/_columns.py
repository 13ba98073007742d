"""The extra columns of the summary tables."""

from collections.abc import Container, Mapping
from typing import Any


def rename_conflicting_columns(metadata: Mapping[str, Any], keys: Container[str]) -> dict[str, Any]:
    """Return ``metadata`` with the prefix ``source_`` on the headings that are among ``keys``."""
    return {f"source_{key}" if key in keys else key: value for key, value in metadata.items()}
