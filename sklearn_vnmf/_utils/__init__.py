"""Helpers that several packages share. They import no other package of this project."""
