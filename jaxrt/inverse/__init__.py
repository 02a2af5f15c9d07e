"""Fitting a scene's values to pictures, with error bars."""
