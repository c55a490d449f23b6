"""Data types, labels, configuration, errors and atomic file writes."""
