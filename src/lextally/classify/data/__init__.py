"""Labelled rows, as both training and evaluation take them."""
