"""The table of text cells that every reader gives."""
