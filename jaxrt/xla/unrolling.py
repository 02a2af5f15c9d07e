"""Keeps LLVM from unrolling the loops of this package's CPU programs, and of no others.

A bounce is thousands of short loops over the lanes. Unrolling them makes it no faster, and takes a third of the time to
compile. XLA's switch for it is in a map that `jit`'s `compiler_options` cannot write, and `XLA_FLAGS` would set it for
the whole process. So the function that makes JAX's compile options is wrapped.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from jaxrt.xla.target import PORTABLE

SWITCH = b"xla_cpu_disable_loop_unrolling"
# The protobuf field numbers, innermost first, of: a map entry's key, DebugOptions.xla_backend_extra_options,
# ExecutableBuildOptionsProto.debug_options and CompileOptionsProto.executable_build_options.
FIELDS = 1, 500, 3, 3

_wanted = ContextVar("without_unrolling", default=False)


@contextmanager
def without_unrolling() -> Iterator[None]:
    """For what this thread compiles meanwhile. With a JAX that has changed, it does nothing."""
    if not PORTABLE:
        _wrap_compile_options()
    token = _wanted.set(True)
    try:
        yield
    finally:
        _wanted.reset(token)


@cache
def _wrap_compile_options() -> None:
    try:
        from jax._src import compiler

        original = compiler.get_compile_options
    except (ImportError, AttributeError):
        return

    def get_compile_options(*arguments: Any, **keywords: Any) -> Any:
        options = original(*arguments, **keywords)
        if _wanted.get():
            with suppress(Exception):
                if keywords["backend"].platform == "cpu":  # protobuf merges a message with one that follows it
                    return options.ParseFromString(options.SerializeAsString() + _only_the_switch())
        return options

    compiler.get_compile_options = get_compile_options


def _only_the_switch() -> bytes:
    message = SWITCH
    for field in FIELDS:
        message = _varint(field << 3 | 2) + _varint(len(message)) + message
    return message


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
