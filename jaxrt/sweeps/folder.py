"""A batch's folder: its pictures, its manifest, and the locks that let shards share it."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jaxrt.errors import Fault, InputError
from jaxrt.io.checkpoints import check_format
from jaxrt.io.files import atomic, check_writable

FORMAT = 1
MANIFEST, FAILURES, SUPERSEDED = "manifest.jsonl", "failures.jsonl", "superseded.jsonl"

Entry = dict[str, Any]


class Folder:
    """A job's files are whole, and on the disk, before the manifest names them."""

    def __init__(self, path: Path, shard: tuple[int, int]) -> None:
        self.path, self.private = path, path / ".jaxrt"
        self.scratch = self.private / "shard-{}-of-{}".format(*shard)
        self._manifest_lock = FileLock(self.private / "manifest.lock")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """The system drops the lock when its process dies, however that happens."""
        check_writable(self.private / MANIFEST)
        try:
            claim = FileLock(self.scratch.with_suffix(".lock")).acquire(timeout=0)
        except Timeout:
            raise InputError(Fault("another run is writing to this folder", file=str(self.path))) from None
        with claim:
            shutil.rmtree(self.scratch, ignore_errors=True)  # half-written files, from a run that was killed
            self.scratch.mkdir()
            yield

    def finished(self, wanted: Mapping[str, str]) -> dict[str, Entry]:
        """The entries that hold, in the order of `wanted`, which has each job's fingerprint by name."""
        holding = {
            e["name"]: e
            for e in self.read(MANIFEST)
            if wanted.get(e["name"]) == e["fingerprint"] and self._has_files(e)
        }
        return {name: holding[name] for name in wanted if name in holding}

    def tidy(self, wanted: Mapping[str, str]) -> dict[str, Entry]:
        """Leaves the manifest with just the `finished` jobs. Those no longer in the sweep move to another list."""
        with self._manifest_lock:
            finished = self.finished(wanted)
            if others := [entry for entry in self.read(MANIFEST) if entry["name"] not in wanted]:
                self._replace(SUPERSEDED, list({e["name"]: e for e in (*self.read(SUPERSEDED), *others)}.values()))
            self._replace(MANIFEST, list(finished.values()))
            failures = {e["name"]: e for e in self.read(FAILURES) if e["name"] in wanted and e["name"] not in finished}
            self._replace(FAILURES, list(failures.values()))
            return finished

    def write(self, name: str, data: bytes) -> None:
        with atomic(self.path / name, self.scratch) as file:
            file.write(data)

    def record(self, listing: str, entry: Entry) -> None:
        with self._manifest_lock, (self.path / listing).open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            line = (b"" if file.read(1) in (b"", b"\n") else b"\n") + _line({"format": FORMAT} | entry)
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(size)
                raise

    def read(self, listing: str) -> Iterator[Entry]:
        path = self.path / listing
        for line in path.read_bytes().splitlines() if path.exists() else ():
            try:
                entry = json.loads(line)
            except ValueError:  # torn by a crash
                continue
            if not isinstance(entry, dict) or "format" not in entry:
                raise InputError(Fault("this is not jaxrt's; choose another folder", file=str(path)))
            check_format(entry["format"], FORMAT, path)
            yield entry

    def _has_files(self, entry: Entry) -> bool:
        try:
            return [(self.path / name).stat().st_size for name in entry["files"]] == entry["bytes"]
        except FileNotFoundError:
            return False

    def _replace(self, listing: str, entries: list[Entry]) -> None:
        if entries or listing == MANIFEST:
            self.write(listing, b"".join(map(_line, entries)))
        else:
            (self.path / listing).unlink(missing_ok=True)


def _line(entry: Entry) -> bytes:
    return json.dumps(entry, allow_nan=False, default=str).encode() + b"\n"
