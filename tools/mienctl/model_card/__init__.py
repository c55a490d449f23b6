"""The model card's measurements."""
