"""Stopping a render early, and going on with a render or a fit."""

import time
from importlib import import_module

import jax
import numpy as np
import pytest
from helpers import picture, refusal

import jaxrt
from jaxrt.api import orders
from jaxrt.rendering.film import Film

FLAT = jaxrt.load("example:flat_spheres")
LENS = ["camera.focus_distance", "camera.aperture"]


class Crash(BaseException):
    pass


def crash_after(monkeypatch, owner, name, calls):
    """Returns a list that gains an entry at each call."""
    original, seen = getattr(owner, name), []

    def counted(*arguments):
        seen.append(None)
        if len(seen) == calls + 1:
            raise Crash
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return seen


def test_a_render_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    whole, path = picture(FLAT, 1024), tmp_path / "work.npz"
    monkeypatch.setattr(orders, "CHECKPOINT_SECONDS", 0)
    passes = crash_after(monkeypatch, Film, "add", 2)
    with pytest.raises(Crash):
        jaxrt.render(FLAT, 1024, checkpoint=path)
    kept = path.read_bytes()
    np.testing.assert_array_equal(jaxrt.render(FLAT, 1024, checkpoint=path), whole)
    assert len(passes) < 3 + 4
    path.write_bytes(kept)
    other = FLAT.replace({"camera.aperture": 0})
    with pytest.warns(UserWarning, match="starting afresh"):
        np.testing.assert_array_equal(jaxrt.render(other, 8, checkpoint=path), picture(other, 8))
    path.write_bytes(b"someone's notes")
    assert "not a checkpoint" in refusal(jaxrt.render, FLAT, checkpoint=path)
    assert path.read_bytes() == b"someone's notes"


def test_a_fit_goes_on_to_the_same_result(tmp_path, monkeypatch):
    arguments = FLAT.replace({LENS[0]: 9, LENS[1]: 0.05}), picture(FLAT, 256, seed=7), LENS
    whole = jaxrt.fit(*arguments)
    crash_after(monkeypatch, import_module("jaxrt.inverse.fit"), "store", 2)
    with pytest.raises(Crash):
        jaxrt.fit(*arguments, checkpoint=tmp_path / "fit.npz")
    monkeypatch.setattr(import_module("jaxrt.inverse.fit"), "search", None)
    assert jaxrt.fit(*arguments, checkpoint=tmp_path / "fit.npz").to_json() == whole.to_json()


def test_a_noise_level_is_met_without_much_waste(tmp_path):
    sweep = {"scene": "example:flat_spheres", "set": {"render.samples": None}, "outputs": "npy"}
    entries = jaxrt.batch(sweep | {"sweep": {"render.noise_level": [0.03, 0.015]}}, tmp_path).manifest
    truth = picture(FLAT, 4096, seed=1)
    for entry in entries:
        error = np.sqrt(np.mean((np.load(tmp_path / entry["files"][0]) / truth - 1) ** 2))
        assert 0.3 < error / entry["parameters"]["render.noise_level"] < 1
    assert entries[1]["samples"] / entries[0]["samples"] == pytest.approx(4, rel=0.3)


def test_a_time_limit_ends_an_endless_render():
    endless = FLAT.replace({"render.samples": None, "render.time_limit": 0.2})
    assert endless.counts["render.samples"] == 2**30
    start = time.monotonic()
    assert jaxrt.render(endless).mean() == pytest.approx(picture(FLAT).mean(), rel=0.01)
    assert time.monotonic() - start > 0.2
    assert endless.replace({"render.time_limit": None}).counts["render.samples"] == 64
    assert "cannot work under jit" in refusal(jax.jit(lambda: jaxrt.render(endless)))
