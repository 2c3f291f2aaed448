"""Using a classifier: all that a saved model needs in order to answer and to explain."""
