"""Training of the face network. Only `siglip`, `student` and the modules that `student` imports need PyTorch."""
