"""Grouped splits, and cross-fitting that shares work between folds."""
