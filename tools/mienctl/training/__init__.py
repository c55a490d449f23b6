"""Fitting every part of a bundle."""
