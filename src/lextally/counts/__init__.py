"""N-gram tables, document-term counts and their weighting."""
