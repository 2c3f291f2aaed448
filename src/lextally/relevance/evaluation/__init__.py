"""Scoring a grader against people's ratings."""
