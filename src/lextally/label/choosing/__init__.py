"""Choosing the rows to ask about, and estimating the accuracy from the answers so far."""
