"""Next word. `data` is read, `training` makes a `model` of it, and `evaluation` scores that."""
