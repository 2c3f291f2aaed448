"""Using a grader: all that a saved model needs in order to grade and to explain."""
