"""Classification. `data` becomes a `model` through `training` or `tuning`, and `evaluation` scores it."""
