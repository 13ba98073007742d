"""Temporal segmentation of recordings into bouts."""
