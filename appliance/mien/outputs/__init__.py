"""Output formats for results and events."""
