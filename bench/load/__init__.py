"""Measures a real node under load. docs/overload.md gives the method."""
