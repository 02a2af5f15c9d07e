"""Picture files. Nothing here imports JAX."""
