"""`batch`: check every job, render those that are missing, and record each."""

import errno
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from jaxrt.api.orders import place_order
from jaxrt.config import document, examples
from jaxrt.config.document import Document
from jaxrt.config.sweep_file import Job
from jaxrt.core.precision import in_32_bits
from jaxrt.errors import Fault, InputError
from jaxrt.io.checkpoints import Checkpoint
from jaxrt.io.json_values import finite
from jaxrt.rendering.devices import describe_devices
from jaxrt.rendering.threads import program
from jaxrt.sweeps.folder import FAILURES, MANIFEST, Entry, Folder
from jaxrt.sweeps.overview import animation, contact_sheet
from jaxrt.sweeps.sweep import Sweep, in_working_order
from jaxrt.sweeps.work import Outcome, Task, work_here, work_on_dask

CONTACT_SHEET = "contact_sheet.png"
_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True)
class BatchResult:
    """Counts are of this shard's jobs."""

    jobs: int
    skipped: int  # finished before this run
    rendered: int = 0
    failures: dict[str, str] = field(default_factory=dict)  # each failed job's error, by name
    compilations: int | None = None  # counted in a dry run
    manifest: list[Entry] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        jobs, done = _counted(self.jobs, "job"), f"{self.skipped:,} already done"
        if self.compilations is not None:
            return f"{jobs}, {done}; {_counted(self.compilations, 'compilation')}"
        return f"{jobs}: {self.rendered:,} rendered, {done}, {len(self.failures):,} failed"


@in_32_bits
def batch(
    source: str | os.PathLike[str] | Mapping[str, Any],
    output: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    shard: tuple[int, int] = (0, 1),
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: bool = False,
) -> BatchResult:
    """Render a sweep file, or a dict of the same shape, into the folder `output`; or finish doing so.

    `shard=(i, n)` takes every n-th job, from the i-th. `scheduler` is a Dask scheduler's address.
    """
    file = Document(document.plain(source)) if isinstance(source, Mapping) else document.read(examples.resolve(source))
    if not 0 <= shard[0] <= shard[1] > 0:
        raise InputError(
            Fault(f"must be I/N, with I from 0 to N - 1 or from 1 to N, not {shard[0]}/{shard[1]}", "shard")
        )
    shard = shard[0] % shard[1], shard[1]
    sweep = Sweep(file, overrides or {})
    mine = sweep.jobs[shard[0] :: shard[1]]
    folder = None if output is None else Folder(Path(output).expanduser(), shard)
    if dry_run:
        return _rehearse(sweep, mine, folder)
    if folder is None:
        raise InputError(Fault("a folder is required, except in a dry run", "output"))

    checked = tqdm(sweep.checked(), "checking", len(sweep.jobs), leave=False, disable=not progress, delay=1)
    wanted = dict.fromkeys((job.name for job in sweep.jobs), "") | {
        job.name: sweep.fingerprint(scene) for job, scene in checked
    }
    with folder.claimed():
        earlier = folder.tidy(wanted)
        missing = {job.name: job for job in in_working_order(mine) if job.name not in earlier}
        failures = _render(sweep, folder, missing, wanted, scheduler, progress, skipped=len(mine) - len(missing))
        finished = folder.tidy(wanted)
        if finished and (shard[1] == 1 or len(finished) == len(wanted)):
            _write_overview(sweep, folder, finished)
    return BatchResult(
        len(mine), len(mine) - len(missing), len(missing) - len(failures), failures, None, list(finished.values())
    )


def _rehearse(sweep: Sweep, mine: list[Job], folder: Folder | None) -> BatchResult:
    wanted, programs, names = {}, {}, {job.name for job in mine}
    for job, scene in sweep.checked():
        if job.name in names:
            wanted[job.name] = sweep.fingerprint(scene)
            if (kind := (scene.layout, scene.assets.requests)) not in programs:
                order = place_order(scene.values, 1, 0, None, among_many=True)
                programs[kind] = program(order)
    return BatchResult(
        len(mine), len(folder.finished(wanted)) if folder else 0, compilations=len(set(programs.values()))
    )


def _render(
    sweep: Sweep,
    folder: Folder,
    jobs: dict[str, Job],
    wanted: dict[str, str],
    scheduler: str | None,
    progress: bool,
    skipped: int,
) -> dict[str, str]:
    failures: dict[str, str] = {}

    def checkpoint(name: str) -> Checkpoint:
        return Checkpoint(folder.private / f"{name}.npz", wanted[name], folder.scratch)

    def store(outcome: Outcome) -> None:
        job, error = jobs[outcome.name], outcome.error
        entry = {"name": job.name, "fingerprint": wanted[job.name], "parameters": finite(job.parameters, str)}
        entry["scene"] = source if isinstance(source := sweep.spec.scene[job.scene], str) else job.scene
        try:
            for name, data in outcome.files.items():
                folder.write(name, data)
        except OSError as fault:
            if fault.errno in _DISK_IS_FULL:  # the rest would fail too
                raise OSError(
                    fault.errno, f"{fault.strerror}; make room and run the same command again", str(folder.path)
                ) from None
            error = str(fault)
        now = {"time": datetime.now(UTC).isoformat(timespec="seconds")}
        if error:
            failures[job.name] = error
            folder.record(FAILURES, entry | {"error": error} | now)
        else:
            folder.record(
                MANIFEST,
                entry
                | {"files": list(outcome.files), "bytes": list(map(len, outcome.files.values()))}
                | outcome.facts
                | now,
            )
            checkpoint(job.name).path.unlink(missing_ok=True)

    def tasks() -> Iterator[Task]:
        for job in jobs.values():
            try:
                scene = sweep.scene(job)
            except InputError as error:  # a file has gone since the check
                store(Outcome.failed(job.name, error))
                continue
            wanted[job.name] = sweep.fingerprint(scene)  # or has changed
            yield Task(job.name, scene, sweep.spec.outputs, sweep.spec.layers, checkpoint(job.name))

    if jobs:
        label = f"rendering on {scheduler or describe_devices()}"
        outcomes = work_on_dask(tasks(), scheduler) if scheduler else work_here(tasks())
        for outcome in tqdm(outcomes, label, len(jobs) + skipped, unit=" jobs", initial=skipped, disable=not progress):
            store(outcome)
    return failures


def _write_overview(sweep: Sweep, folder: Folder, finished: dict[str, Entry]) -> None:
    spec = sweep.spec
    axes = [len(values) for values in (*spec.sweep.values(), *spec.zip.values())]
    row_length = axes[-1] if axes and not (spec.random or spec.animate) and len(finished) == len(sweep.jobs) else 0
    folder.write(CONTACT_SHEET, contact_sheet(folder.path, list(finished.values()), row_length))
    for sequence, jobs in groupby(sweep.jobs, lambda job: job.sequence):
        frames = [finished.get(job.name, {}) for job in jobs]
        if spec.animate and all(frames):
            folder.write(
                f"{sequence}.{spec.animate.format}",
                animation(folder.path, frames, spec.animate.fps, spec.animate.format),
            )


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
