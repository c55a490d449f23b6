"""Inference of emotions and mental states with dynamic Bayesian networks (DBNs)."""
