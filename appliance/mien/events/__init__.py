"""Event detection, and the temporal pipeline that feeds it."""
