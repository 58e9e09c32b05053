"""Adds exits to a detector that somebody else trained."""
