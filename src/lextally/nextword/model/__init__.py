"""This package holds all that a saved next-word model needs in order to suggest and to score."""
