"""Readers for the public data that the default bundle is trained and measured on."""
