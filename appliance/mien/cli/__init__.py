"""The mien command: argument parsing and printing."""
