"""Running commands in this process, and breaking them off."""

import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from jaxrt.api import resuming
from jaxrt.cli.main import main
from jaxrt.runtime.film import Film

TINY = {"film.width": 16, "film.height": 12}  # a pass is then 256 samples


class Crash(BaseException):
    pass


def run(line):
    """A command's exit code. It leaves this process's settings alone."""
    with ExitStack() as stack:
        for module in ("cache", "rendering", "fitting"):
            stack.enter_context(patch(f"jaxrt.cli.{module}.use_compilation_cache"))
        stack.enter_context(patch.object(warnings, "formatwarning", warnings.formatwarning))
        return main(line.split())


@contextmanager
def before_each(owner, name, action):
    """`action` is given the arguments of each call."""
    original = getattr(owner, name)

    def preceded(*arguments, **options):
        action(*arguments)
        return original(*arguments, **options)

    with patch.object(owner, name, preceded):
        yield


@contextmanager
def passes():
    """A list that gains the samples of each pass that is rendered."""
    seen = []
    with before_each(Film, "add", lambda film, light, samples, *_: seen.append(samples)):
        yield seen


@contextmanager
def crash_after(calls, owner=Film, name="add"):
    """Meanwhile a render writes a checkpoint after every pass."""
    left = iter(range(calls))

    def count(*_):
        if next(left, None) is None:
            raise Crash

    with patch.object(resuming, "_throttled", lambda save: save), before_each(owner, name, count), pytest.raises(Crash):
        yield


def contents(folder, pattern="*"):
    return {path: path.read_bytes() for path in Path(folder).rglob(pattern) if path.is_file()}
