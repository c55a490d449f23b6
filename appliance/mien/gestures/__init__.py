"""Gesture recognition with hidden Markov models."""
