"""Scoring a classifier on labelled rows, and comparing several."""
