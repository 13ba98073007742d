"""The readers of track files, one module per tool."""
