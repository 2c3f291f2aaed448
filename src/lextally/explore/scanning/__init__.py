"""Scanning reads the data once, counts its words and phrases, and keeps the rows that fit in memory."""
