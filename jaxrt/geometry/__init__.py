"""Shapes, and the search for the one that a ray meets."""
