"""Vectors, optics, tables, and the plan that makes per-ray code fast."""
