"""The kinds of AU head. Each maps descriptors to an intensity and a presence score."""
