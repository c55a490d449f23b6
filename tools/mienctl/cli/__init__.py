"""The mienctl command: argument parsing and printing."""
