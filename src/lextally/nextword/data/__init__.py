"""The lines of a corpus, as they are read from files."""
