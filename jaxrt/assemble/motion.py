"""Velocities and spins."""

from collections.abc import Sequence
from typing import Any

from jaxrt.assemble.values import Numbers, Values, norm, vec, xp
from jaxrt.core.motion import Motion, Moving, Spin


def moves(thing: Any) -> bool:
    """For a shape or the camera."""
    return bool(getattr(thing, "velocity", None) or getattr(thing, "spin", None))


def build_motion(values: Values, things: Sequence[Any]) -> Motion:
    velocity, spin = velocities(values, things), None
    if any(getattr(thing, "spin", None) for thing in things):
        turns = values.column((getattr(thing, "spin", None) for thing in things), shape=(3,)) / 360
        rate = norm(turns)
        spin = Spin(vec(pivots(values, things)), vec(turns / xp.where(rate > 0, rate, 1.0)[:, None]), rate)
    return Motion(vec(velocity), spin)


def in_motion(values: Values, table: Any, shapes: Sequence[Any]) -> Any:
    return Moving(table, build_motion(values, shapes)) if any(map(moves, shapes)) else table


def velocities(values: Values, things: Sequence[Any]) -> Numbers:
    return values.column((getattr(thing, "velocity", None) for thing in things), shape=(3,))


def pivots(values: Values, things: Sequence[Any]) -> Numbers:
    """The point that places each thing; for a quad, its middle."""
    names = ("center", "point", "corner", "translate", "position")
    places = [next((getattr(thing, name) for name in names if hasattr(thing, name)), None) for thing in things]
    edges = (
        values.column((getattr(thing, edge, None) for thing in things), shape=(3,)) for edge in ("edge_u", "edge_v")
    )
    return values.column(places, shape=(3,)) - values.origin + sum(edges) / 2


def exposure_span(values: Values) -> Numbers:
    """From the first row's opening to the last row's closing."""
    return values.one(values.spec.camera.shutter.time) + values.one(values.spec.camera.shutter.readout)
