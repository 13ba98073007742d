"""Occlusion attribution."""
