"""Meta-estimators for clips, temperature scaling and novelty rejection."""
