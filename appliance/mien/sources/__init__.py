"""Frames and measurements from files and cameras."""
