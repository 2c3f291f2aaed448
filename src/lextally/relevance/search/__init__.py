"""Searching a catalogue with a trained model."""
