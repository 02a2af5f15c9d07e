"""Runs every experiment at a toy size, and exits 1 if any fails.

    python experiments/toy_runs.py [SCRIPT...]

Those that need Mitsuba, RayOptics or the CUDA compiler are skipped where it is not installed.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NOT_EXPERIMENTS = {"common", "generated", "meter", "random_scenes", "rival", "toy_runs"}
MISSING = re.compile(r"^ModuleNotFoundError: No module named '(mitsuba|drjit|rayoptics|jax_plugins)'\n\Z", re.MULTILINE)
MOST_SECONDS = 600  # stops a script that has no toy size


def passes(script: Path, cache: str) -> bool:
    """Or is skipped."""
    shared = {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    environment = shared | os.environ | {"JAXRT_TOY": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True, timeout=MOST_SECONDS, check=False
    )
    if done.returncode == 0:
        outcome = f"ran in {time.perf_counter() - start:.0f} s"
    elif missing := MISSING.search(done.stderr):
        outcome = f"skipped, since {missing[1]} is not installed"
    else:
        print(f"{script.name}: FAILED\n{done.stdout}{done.stderr}", flush=True)
        return False
    print(f"{script.name}: {outcome}", flush=True)
    return True


if __name__ == "__main__":
    found = sorted(path for path in Path(__file__).parent.glob("*.py") if path.stem not in NOT_EXPERIMENTS)
    with tempfile.TemporaryDirectory() as scratch:
        failed = [script.name for script in map(Path, sys.argv[1:] or found) if not passes(script, scratch)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
