"""This package makes and adapts next-word models. `pipeline` lists the steps of training."""
