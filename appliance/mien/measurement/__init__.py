"""Per-frame measurement of action units, speech and shoulders."""
