"""Keeps compiled code between runs."""

import os
import sys

import jax
from platformdirs import user_cache_path


def use_compilation_cache() -> None:
    """Point JAX at a folder that only this user can write: what it finds there, it runs."""
    if jax.config.values["jax_compilation_cache_dir"]:  # the user's own choice
        return
    folder = user_cache_path("jaxrt", appauthor=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if hasattr(os, "getuid") and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o022):
            raise OSError(f"other users can write to {folder}")
    except OSError as error:
        print(f"jaxrt: not caching compiled code: {error}", file=sys.stderr)
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
