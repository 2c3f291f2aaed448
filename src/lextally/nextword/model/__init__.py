"""Using a next-word model: all that a saved model needs in order to suggest and to score."""
