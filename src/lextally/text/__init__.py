"""Cleaning and tokenising: texts in, token ids out."""
