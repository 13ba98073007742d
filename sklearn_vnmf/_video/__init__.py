"""Indexing and decoding of video files, TIFF stacks and image sequences."""
