"""Input files and their validation. Nothing here imports JAX."""
