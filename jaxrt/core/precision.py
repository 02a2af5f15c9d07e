"""Rays are traced in 32 bits, even for a caller who has turned on JAX's 64-bit mode."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import jax

P = ParamSpec("P")
R = TypeVar("R")


def in_32_bits(function: Callable[P, R]) -> Callable[P, R]:
    """For each way in. The mode belongs to a thread, and a derivative rule may run after `render` has returned."""

    @wraps(function)
    def run(*arguments: P.args, **options: P.kwargs) -> R:
        with jax.enable_x64(False):
            return function(*arguments, **options)

    return run
