"""Girard et al.'s protocol, and its report."""
