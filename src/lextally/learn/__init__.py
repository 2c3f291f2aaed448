"""Learners, folds, metrics and pretrained vectors."""
