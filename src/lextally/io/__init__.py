"""Tables and model files, in and out."""
