"""Keeping a fit between steps, so that a later run ends just as an unbroken one would."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from jaxrt.api.fingerprint import fingerprint
from jaxrt.config.fit_file import FitOptions
from jaxrt.inverse.objective import Objective
from jaxrt.inverse.refine import Descent, Progress
from jaxrt.inverse.registration import Registration
from jaxrt.inverse.views import Observation
from jaxrt.io.checkpoints import Checkpoint
from jaxrt.io.files import check_writable


def fit_checkpoint(path: Path, observations: Sequence[Observation], options: FitOptions) -> Checkpoint:
    check_writable(path)
    name = repr([getattr(options, key) for key in FitOptions.model_fields])
    for view in observations:
        name = fingerprint(view.scene, view.picture.linear, view.picture.valid, name)
    return Checkpoint(path, name)


def store(checkpoint: Checkpoint | None, objective: Objective, state: Progress) -> None:
    if checkpoint:
        registrations = [found and asdict(found) for found in objective.registrations]
        own = {"random": objective.random.bit_generator.state, "weights": objective.root_weight}
        checkpoint.write(own | {"registrations": registrations, "progress": asdict(state)})


def resume(checkpoint: Checkpoint | None, objective: Objective) -> Progress | None:
    stored = checkpoint and checkpoint.read()
    if not stored:
        return None
    objective.registrations = [
        found
        and Registration(np.array(found["warp"]), np.array(found["gain"]), found["falloff"], np.array(found["offset"]))
        for found in stored["registrations"]
    ]
    objective.aim()
    objective.root_weight, objective.random.bit_generator.state = stored["weights"], stored["random"]
    descents = [Descent(list(np.array(d["points"])), d["samples"], d["losses"]) for d in stored["progress"]["descents"]]
    return Progress(**stored["progress"] | {"descents": descents})
