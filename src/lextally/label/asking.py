"""Which rows to ask about, and how a sheet records why each was asked."""

ASKED = "asked"  # The sheet's column, which holds one of the three words below, or nothing.
RANDOM, CHOSEN, SKIPPED = "random", "chosen", "skipped"
