"""Live frame sources for the daemon."""
