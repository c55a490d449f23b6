"""The interactive HTML report on a frames file."""
