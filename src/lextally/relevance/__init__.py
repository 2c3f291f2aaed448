"""Relevance. `training` makes a `model` that grades pairs, `search` ranks a catalogue, `judging` compares engines."""
