"""Models as ONNX graphs that take raw text."""
