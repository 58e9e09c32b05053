"""A node under a light mixed load for a long time."""
