"""Ratings and test collections, as they are read from files."""
