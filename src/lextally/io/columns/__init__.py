"""What a table's columns mean: which one is the text, and how labels, grades and times are read."""
