"""Readers and writers of tables, annotation formats and labelled video."""
