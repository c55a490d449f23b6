"""Rendered faces and simulated behaviour with exact labels."""
