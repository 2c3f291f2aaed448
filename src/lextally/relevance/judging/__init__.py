"""Telling which of several search engines is better."""
