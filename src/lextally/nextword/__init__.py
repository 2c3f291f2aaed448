"""Next word. `data` is read, `training` makes a `model` of it, and `evaluation` scores that.

`adaptable` joins a model to the training that adapts it to one writer.
"""
