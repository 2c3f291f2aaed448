"""This package scores a next-word model on text that it has not seen."""
