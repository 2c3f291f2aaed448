"""The labelling job: which rows to ask about, and how to learn from those that have no label."""
