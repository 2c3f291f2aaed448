"""Pretrained vectors for whole texts: the protocol of an embedding, and the sentence encoders that follow it."""
