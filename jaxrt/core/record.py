"""Frozen dataclasses that JAX treats as pytrees."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
from jax.core import Tracer

T = TypeVar("T")


def static(*, default: Any = dataclasses.MISSING) -> Any:
    """Mark a field as structure: it decides what is traced, and changing it recompiles."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def record(cls: type[T]) -> type[T]:
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))


def resident(arrays: Any) -> Any:
    """Large arrays, moved to the device once. They are concrete even inside a caller's `jit`."""
    with jax.ensure_compile_time_eval():
        return jax.device_put(arrays)


def filled(values: T, size: int) -> T:
    """Each leaf, repeated along a new axis."""
    return jax.tree.map(lambda value: jnp.full(size, value, jnp.asarray(value).dtype), values)


def select(mask: jax.Array | bool, chosen: T, otherwise: T) -> T:
    """`where`, leaf by leaf: the branch of vectorised code."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(mask, a, b), chosen, otherwise)
