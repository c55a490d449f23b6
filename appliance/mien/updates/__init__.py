"""Pushed bundles and software releases: transfer, signature check, validation, storage and rollback."""
