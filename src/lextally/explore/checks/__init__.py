"""Each module checks the kept rows for one kind of problem."""
