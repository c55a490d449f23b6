"""Provisioning devices, signing updates, and managing devices through their broker."""
