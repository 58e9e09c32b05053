"""Measures a node that watches cameras."""
