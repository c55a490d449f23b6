"""The ONNX graphs that need no training."""
