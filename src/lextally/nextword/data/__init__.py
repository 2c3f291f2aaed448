"""This package reads the lines of a corpus from files."""
