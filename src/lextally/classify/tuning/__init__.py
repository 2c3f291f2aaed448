"""Searching a grid of settings by nested cross-validation."""
