"""From jobs' scenes to the contents of their files: here, or on a Dask cluster."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import jax
import numpy as np

import jaxrt
from jaxrt.api.layers import render_layers
from jaxrt.api.orders import keep, place_order
from jaxrt.api.rendering import counts, developed
from jaxrt.api.scene import Scene
from jaxrt.assemble.assets import Assets
from jaxrt.core.precision import in_32_bits
from jaxrt.errors import Fault, InputError
from jaxrt.io.checkpoints import Checkpoint
from jaxrt.io.pictures import encode
from jaxrt.rendering.devices import describe_devices
from jaxrt.rendering.threads import Order, fulfil


@dataclass(frozen=True)
class Task:
    name: str
    scene: Scene
    outputs: Sequence[str]
    layers: Sequence[str]
    checkpoint: Checkpoint | None = None


@dataclass(frozen=True)
class Outcome:
    name: str
    files: dict[str, bytes] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # for the manifest
    error: str | None = None

    @staticmethod
    def failed(name: str, error: BaseException) -> "Outcome":
        return Outcome(name, error=f"{type(error).__name__}: {error}")


def work_here(tasks: Iterable[Task], threads: int | None = None) -> Iterator[Outcome]:
    """The caller writes each outcome while the pool renders the next."""
    under_way: dict[Order, Task] = {}
    refused: deque[Outcome] = deque()

    def orders() -> Iterator[Order]:
        for task in tasks:
            try:
                values = task.scene.values
                order = place_order(values, *counts(values, None, None), task.checkpoint, among_many=True)
            except Exception as error:
                refused.append(Outcome.failed(task.name, error))
                continue
            under_way[order] = task
            yield order

    try:
        for order in fulfil(orders(), threads=threads):
            yield _finished(under_way.pop(order), order)
    except KeyboardInterrupt:
        for order, task in under_way.items():
            keep(order.film, task.checkpoint)
        raise
    yield from refused


def _finished(task: Task, order: Order) -> Outcome:
    try:
        scene, film = task.scene, order.film
        image = np.asarray(developed(scene.values, order.picture(), order.shot.seed))
        if not np.isfinite(image).all():
            raise FloatingPointError("the picture is too bright for float32")
        layers = jax.device_get(render_layers(scene, task.layers, film.samples)) if task.layers else {}
        encoded = (encode(image, f".{output}", scene.film.tonemap, layers) for output in task.outputs)
        files = {task.name + ending: data for output in encoded for ending, data in output.items()}
    except Exception as error:
        return Outcome.failed(task.name, error)
    facts = {
        "seed": int(order.shot.seed),
        "samples": film.samples,
        "tonemap": scene.film.tonemap,
        "seconds": round(film.seconds, 4),
    }
    versions = {"jaxrt": jaxrt.__version__, "jax": jax.__version__, "numpy": np.__version__}
    return Outcome(task.name, files, facts | {"device": describe_devices(), "versions": versions})


def work_on_dask(tasks: Iterable[Task], address: str) -> Iterator[Outcome]:
    """Workers need jaxrt, but no shared folder: scenes go out whole, and files come back."""
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError(Fault('needs Dask: pip install "jaxrt[dask]"', "scheduler")) from None

    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(Fault(f"cannot reach {address}: {error}", "scheduler")) from None
        names, running, sent = {}, as_completed(loop=client.loop), {}
        tasks = iter(tasks)

        def submit(count: int) -> None:
            nonlocal sent
            for task in islice(tasks, count):
                # A task's result outlives the loss of a worker, where scattered data would not.
                assets = task.scene.assets
                sent = {assets.requests: sent.get(assets.requests) or client.submit(_identity, assets, pure=False)}
                bare = replace(task, scene=replace(task.scene, assets=Assets()), checkpoint=None)
                future = client.submit(_work_alone, bare, sent[assets.requests], pure=False)
                names[future.key] = task.name
                running.add(future)

        def room() -> int:
            return max(2 * sum(client.nthreads().values()), 2) - len(names)  # type: ignore

        submit(room())
        for future in running:
            name = names.pop(future.key)
            if future.status not in ("finished", "error"):
                raise ConnectionError(f"the scheduler at {address} was lost; run the same command again to finish")
            yield Outcome.failed(name, future.exception()) if future.status == "error" else future.result()
            submit(max(room(), 0))


def _identity(assets: Assets) -> Assets:
    return assets


@in_32_bits
def _work_alone(task: Task, assets: Assets) -> Outcome:
    """Dask runs a task on each of a worker's cores."""
    [outcome] = work_here([replace(task, scene=replace(task.scene, assets=assets))], threads=1)
    return outcome
