"""A reader for each file format, and the steps that they share."""
