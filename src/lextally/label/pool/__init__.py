"""Learning from the pool: labels spread over the unlabelled texts, and a student learns from the guesses."""
