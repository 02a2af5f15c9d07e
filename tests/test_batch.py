"""Sweeps: what they stand for, and that nothing loses or spoils their work."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from helpers import command, compilations, picture, refusal
from PIL import Image

import jaxrt
from jaxrt.config.document import Document
from jaxrt.config.model import validate
from jaxrt.config.sweep_file import SweepSpec
from jaxrt.sweeps import folder, work

FOCUS, APERTURE = "camera.focus_distance", "camera.aperture"
SMALL = {"film.scale": 0.25, "render.samples": 4}
SWEEP = {
    "scene": "example:flat_spheres",
    "set": SMALL,
    "sweep": {FOCUS: [2, 3, 5], APERTURE: {"from": 0, "to": 0.2, "steps": 2}},
}


def jobs(**sections):
    return list(validate(SweepSpec, Document({"scene": "a.yaml"} | sections)).jobs())


def files(path):
    return {p.name: p.read_bytes() for p in path.iterdir() if p.is_file() and p.name != "manifest.jsonl"}


def manifest(path):
    return [json.loads(line) for line in (path / "manifest.jsonl").read_text().splitlines()]


def test_grids_zips_draws_and_frames_combine():
    grid = {"a": {"from": 1, "to": 100, "steps": 3, "spacing": "log"}}
    zipped = {"b": {"from": 1, "to": "inf", "steps": 3, "spacing": "inverse"}, "c": ["x", "y", "z"]}
    drawn = {"count": 2, "values": {"d": {"uniform": [[0, 10], [1, 11]]}}}
    animated = {"frames": 5, "values": {"e": [0, 4, 0]}}
    found = [job.parameters for job in jobs(sweep=grid, zip=zipped, random=drawn, animate=animated)]
    assert len(found) == 3 * 3 * 2 * 5
    assert {p["a"] for p in found} == {1, 10, 100}
    assert {(p["b"], p["c"]) for p in found} == {(1, "x"), (2, "y"), (np.inf, "z")}
    assert [p["e"] for p in found[:5]] == [0, 2, 4, 2, 0]
    assert len({tuple(p["d"]) for p in found}) == 2
    assert all(0 < p["d"][0] < 1 and 10 < p["d"][1] < 11 for p in found)


def test_draws_follow_their_laws_and_keep_their_values_as_the_sweep_grows():
    laws = {
        "a": {"normal": [3, 2]},
        "b": {"log_uniform": [1, 100]},
        "c": {"integers": [1, 3]},
        "d": {"choice": ["x", "y"]},
    }
    many = [job.parameters for job in jobs(random={"count": 4000, "values": laws})]
    a, b, c, d = ([p[key] for p in many] for key in laws)
    np.testing.assert_allclose(
        [np.mean(a), np.std(a), np.median(b), np.mean(c), d.count("x") / 4000], [3, 2, 10, 2, 0.5], rtol=0.08
    )
    assert [job.parameters["b"] for job in jobs(random={"count": 3, "values": {"b": laws["b"]}})] == b[:3]
    assert jobs(random={"count": 1, "seed": 1, "values": laws})[0].parameters != many[0]


def test_any_text_gives_a_plain_and_distinct_file_name():
    values = ["../../etc/x", "a b", "a-b", "A-b", "$(rm) `x`;", "<b>é</b>", "x" * 999, "x" * 998, "a-b", "CON"]
    names = [job.name for job in jobs(sweep={"objects.a.file": values})]
    assert len({name.lower() for name in names}) == len(values)
    assert all(
        len(name) < 140 and name.isascii() and not set(name) & set("/\\ $`;<>") and ".." not in name for name in names
    )


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"zip": {"a": [1], "b": [1, 2]}}, "zip: its lists must be the same length"),
        ({"zip": {FOCUS: [1]}}, f"zip.{FOCUS}: is varied twice"),
        (
            {"sweep": {key: {"from": 0, "to": 1, "steps": 1000} for key in "abc"}},
            "1,000,000,000 jobs is over the limit",
        ),
        ({"sweep": {"a": {"form": 0, "to": 1, "steps": 2}}}, "did you mean 'from'"),
        ({"outputs": ["tiff"]}, "outputs.0: must be"),
    ],
)
def test_a_bad_sweep_is_refused(sections, message):
    assert message in refusal(jaxrt.batch, SWEEP | sections, dry_run=True)


def test_every_job_is_checked_before_any_starts(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "scene: example:flat_spheres\nsweep:\n  camera.vfov: [30, 40, 200]\n  camera.apperture: [0]"
    )
    done = command("batch", tmp_path / "s.yaml", "-o", tmp_path / "out")
    assert done.returncode == 2
    assert "s.yaml:3: camera.vfov: must be at most 179.9, not 200" in done.stderr
    assert "s.yaml:4: camera.apperture: unknown key; did you mean 'aperture'" in done.stderr
    assert not (tmp_path / "out").exists()


def test_pictures_manifest_and_one_compilation(tmp_path):
    sweep = SWEEP | {"outputs": ["png", "npy"], "set": SMALL | {"render.lanes": 100}}
    assert jaxrt.batch(sweep, dry_run=True).compilations == 1
    assert jaxrt.batch(sweep | {"zip": {"film.filter": ["box", "tent"]}}, dry_run=True).compilations == 2
    with compilations() as seen:
        assert str(jaxrt.batch(sweep, tmp_path)) == "6 jobs: 6 rendered, 0 already done, 0 failed"
    assert len(seen) == 1
    entries = manifest(tmp_path)
    assert [entry["parameters"] for entry in entries] == [{FOCUS: s, APERTURE: a} for s in (2, 3, 5) for a in (0, 0.2)]
    for entry in entries:
        alone = picture(jaxrt.load(sweep["scene"], sweep["set"] | entry["parameters"]), 4, entry["seed"])
        np.testing.assert_allclose(np.load(tmp_path / entry["files"][1]), alone, rtol=1e-5)
    assert Image.open(tmp_path / "contact_sheet.png").width == 2 * 198 + 6


def test_only_what_is_missing_or_changed_is_rendered_again(tmp_path):
    jaxrt.save(np.ones((2, 4, 3)), tmp_path / "sky.exr")
    (tmp_path / "scenes").mkdir()
    (tmp_path / "base.yaml").write_text("extends: example:flat_spheres\nenvironment: {type: image, file: sky.exr}")
    (tmp_path / "scenes" / "a.yaml").write_text("extends: ../base.yaml\ncamera: {vfov: 35}")
    sweep, out = SWEEP | {"scene": str(tmp_path / "scenes" / "a.yaml")}, tmp_path / "out"
    jaxrt.batch(sweep, out)
    whole, (first, second, *_) = files(out), manifest(out)
    (out / first["files"][0]).unlink()
    (out / second["files"][0]).write_bytes(b"cut")
    with (out / "manifest.jsonl").open("a") as file:
        file.write('{"format": 1, "na')
    assert jaxrt.batch(sweep, out).rendered == 2
    assert files(out) == whole
    assert jaxrt.batch(sweep | {"sweep": SWEEP["sweep"] | {FOCUS: [1, 2, 3]}}, out).rendered == 2
    assert (len(manifest(out)), len((out / "superseded.jsonl").read_text().splitlines())) == (6, 2)
    jaxrt.save(np.full((2, 4, 3), 2), tmp_path / "sky.exr")
    assert jaxrt.batch(sweep, out).rendered == 6
    (tmp_path / "scenes" / "a.yaml").write_text("extends: ../base.yaml\ncamera: {vfov: 36}")
    assert jaxrt.batch(sweep, out).rendered == 6
    (tmp_path / "base.yaml").write_text("extends: example:flat_spheres\n\nfilm: {width: -1}")
    assert "base.yaml:3: film.width" in refusal(jaxrt.batch, sweep, out)
    (tmp_path / "base.yaml").write_text("extends: scenes/a.yaml")
    assert "in a circle" in refusal(jaxrt.batch, sweep, out)


def test_shards_share_a_folder_and_an_animation_gets_its_gif(tmp_path):
    sweep = {"scene": SWEEP["scene"], "set": SMALL, "animate": {"frames": 7, "values": {FOCUS: {"from": 1, "to": 6}}}}
    jaxrt.batch(sweep, tmp_path / "whole")
    shards = [
        threading.Thread(target=jaxrt.batch, args=(sweep, tmp_path / "parts"), kwargs={"shard": (i, 3)})
        for i in (1, 2, 3)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for shard in shards:
            step(shard)
    assert files(tmp_path / "parts") == files(tmp_path / "whole")
    assert len(manifest(tmp_path / "parts")) == Image.open(tmp_path / "parts" / "picture.gif").n_frames == 7


def test_a_failed_job_is_recorded_and_the_rest_go_on(tmp_path):
    (tmp_path / "s.json").write_text(json.dumps(SWEEP))
    (tmp_path / "focus_distance=3_aperture=0.png").mkdir()
    done = command("batch", tmp_path / "s.json", "-o", tmp_path)
    assert done.returncode == 1
    assert "5 rendered, 0 already done, 1 failed" in done.stdout
    assert json.loads((tmp_path / "failures.jsonl").read_text())["parameters"] == {FOCUS: 3, APERTURE: 0}
    (tmp_path / "focus_distance=3_aperture=0.png").rmdir()
    assert jaxrt.batch(tmp_path / "s.json", tmp_path).rendered == 1
    assert not (tmp_path / "failures.jsonl").exists()


def test_a_full_disk_a_second_run_and_a_later_format_spoil_nothing(tmp_path, monkeypatch):
    jaxrt.batch(SWEEP, tmp_path / "whole")
    room = iter(range(4))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="make room"):
        patch.setattr(os, "fsync", fsync)
        jaxrt.batch(SWEEP, out := tmp_path / "out")
    assert {entry["files"][0] for entry in manifest(out)} == set(files(out)) != set()
    with folder.Folder(out, (0, 1)).claimed():
        assert "another run is writing" in refusal(jaxrt.batch, SWEEP, out)
    assert jaxrt.batch(SWEEP, out).rendered == 3
    assert files(out) == files(tmp_path / "whole")
    (out / "manifest.jsonl").write_text('{"format": 2}')
    assert "upgrade" in refusal(jaxrt.batch, SWEEP, out)


LONG = SWEEP | {"set": {"render.samples": 32}, "sweep": {FOCUS: {"from": 1, "to": 9, "steps": 150}}}


def recorded(path):
    return (path / "manifest.jsonl").read_bytes().count(b"\n") if (path / "manifest.jsonl").exists() else 0


def test_a_killed_sweep_ends_with_the_same_files(tmp_path):
    (tmp_path / "s.json").write_text(json.dumps(LONG))
    jaxrt.batch(LONG, tmp_path / "whole")
    for more in np.random.default_rng(0).integers(1, 20, 3):
        goal = recorded(out := tmp_path / "out") + more
        with subprocess.Popen([sys.executable, "-m", "jaxrt", "batch", tmp_path / "s.json", "-o", out, "-q"]) as run:
            while recorded(out) < goal and run.poll() is None:
                time.sleep(0.003)
            run.kill()
        assert run.returncode == -signal.SIGKILL
    before = recorded(out)
    assert jaxrt.batch(LONG, out).rendered == 150 - before
    assert files(out) == files(tmp_path / "whole")
    assert not list(out.rglob("*.partial"))


def test_a_dask_run_that_loses_a_worker_ends_with_the_same_files(tmp_path, monkeypatch):
    from distributed import LocalCluster

    jaxrt.save(np.ones((2, 4, 3)), tmp_path / "sky.exr")
    sweep = LONG | {"set": {"environment": {"type": "image", "file": str(tmp_path / "sky.exr")}, "render.samples": 4}}
    jaxrt.batch(sweep, tmp_path / "whole")
    write, written = folder.Folder.write, []
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", local_directory=tmp_path
    ) as cluster:

        def write_and_kill(self, name, data):
            written.append(name)
            if len(written) == 20:
                os.kill(cluster.workers[0].pid, signal.SIGKILL)
            write(self, name, data)

        monkeypatch.setattr(folder.Folder, "write", write_and_kill)
        monkeypatch.setattr(work, "fulfil", None)  # nothing may be rendered in this process
        assert jaxrt.batch(sweep, tmp_path / "out", scheduler=cluster.scheduler_address).rendered == 150
    assert files(tmp_path / "out") == files(tmp_path / "whole")
