"""Tables and model files, in and out. `reading` and `writing` are the ways in."""
