"""Measures reuse between the frames of a video."""
