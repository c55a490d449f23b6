"""A lab's recordings and codes: reading, tracking, caching and replay."""
