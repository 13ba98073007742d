"""Stages that crop or convert frames before feature extraction."""
