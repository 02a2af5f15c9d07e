import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import command, picture
from mishaps import run

import jaxrt


def test_render_writes_each_output_and_mends_and_reuses_compiled_code(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    outputs = [tmp_path / "new folder" / f"é $x.{ending}" for ending in ("npy", "png", "exr", "jpg")]
    line = ["render", "example:flat_spheres", "--set", "film.scale=0.25", "--set", "camera.position=[0, 0.1, 0]"]
    line += ["--set", "camera.focus_on=near"]  # which compiles as the scene loads
    result = command(*line, *(word for path in outputs for word in ("-o", path)))
    assert (result.returncode, result.stdout) == (0, "")
    assert "100%" in result.stderr
    assert sorted(outputs[0].parent.iterdir()) == sorted(outputs)
    values = {"film.scale": 0.25, "camera.position": [0, 0.1, 0], "camera.focus_on": "near"}
    expected = picture(jaxrt.load("example:flat_spheres", values))
    np.testing.assert_array_equal(np.load(outputs[0]), expected)

    [entry] = (tmp_path / "cache" / "jaxrt").glob("render_tile-*.program")
    entry.write_bytes(entry.read_bytes()[:1000])  # as a crash or a full disk leaves it
    mending = command(*line, "-q", "-o", outputs[0])
    assert (mending.returncode, mending.stderr) == (0, "")

    monkeypatch.setenv("JAX_LOG_COMPILES", "1")
    again = command(*line, "--set", "camera.aperture=0", "--set", "film.width=99", "-o", outputs[0])
    assert again.returncode == 0
    assert "render_tile" not in again.stderr and "_first_hit" not in again.stderr  # neither traced nor compiled
    if sys.platform == "linux":
        assert (tmp_path / "cache" / "jaxrt").stat().st_mode & 0o777 == 0o700


@pytest.mark.quick
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "missing.yaml"], "missing.yaml: No such file"),
        (["check", "bad.yaml"], "bad.yaml:2: camera.position: must be a list of 3 numbers"),
        (["check", "example:cornel"], "did you mean 'cornell'"),
        (["check", "example:cornell", "--set", "camera.vfov"], "expected KEY=VALUE"),
        (["check", "example:cornell", "--set", "camera.up=[1,"], "camera.up: not valid YAML"),
        (["render", "example:cornell", "-o", "a.png", "--set", "film.width=1e9"], "film.width: must be at most"),
        (["render", "example:cornell", "-o", "a.png", "-o", "a.tiff"], "a.tiff: a picture's name must end in"),
        (["render", "example:cornell", "-o", "bad.yaml/a.png"], "cannot write here"),
    ],
)
def test_bad_input_exits_2_before_any_work(tmp_path, monkeypatch, capsys, arguments, message):
    (tmp_path / "bad.yaml").write_text("camera:\n  position: 3\n")
    monkeypatch.chdir(tmp_path)
    assert run(" ".join(arguments)) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bad.yaml"]


def test_a_printed_example_is_a_valid_file(tmp_path, monkeypatch):
    assert "example:cornell" in command("examples").stdout
    (tmp_path / "mine.yaml").write_text(command("examples", "cornell").stdout)
    monkeypatch.chdir(tmp_path)
    assert run("check mine.yaml") == 0


@pytest.mark.quick
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_keeps_the_picture_so_far(tmp_path):
    line = ["render", "example:flat_spheres", "--set", "render.samples=1e7", "-o", str(tmp_path / "a.npy")]

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background would pass on "ignore"
    with subprocess.Popen([sys.executable, "-m", "jaxrt", *line], stderr=subprocess.PIPE, text=True) as process:
        next(bar for bar in process.stderr if re.search(r"\| \d\d+(\.\d)?M/", bar))
        process.send_signal(signal.SIGINT)
        assert "keeping the picture so far" in process.stderr.read()
    assert process.returncode == 130
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), picture(jaxrt.load("example:flat_spheres"), 2048), atol=0.1)
