"""Readers of interval files: plain tables, ELAN, BORIS and Observer XT. They assign no meaning to labels."""
