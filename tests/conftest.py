"""Most of the tests' time goes on compiling, so they share compiled code and optimise it less than users do."""

import gc
import os

import jax
import pytest

# These halve the time to compile, and the code runs about as fast.
SKIPPED_IN_LLVM = (
    "xla_cpu_disable_slp_vectorizer,xla_cpu_disable_loop_unrolling,xla_cpu_disable_new_fusion_emitters,"
    "-enable-misched=false,-enable-post-misched=false"
)
os.environ.setdefault(
    "XLA_FLAGS",
    f"--xla_backend_optimization_level=1 --xla_backend_extra_options={SKIPPED_IN_LLVM}"
    " --xla_cpu_parallel_codegen_split_count=1"
    " --xla_disable_hlo_passes=simplify-while-loops,while-loop-invariant-code-motion",
)
gc.set_threshold(50_000, 20)  # tracing makes many objects and few cycles


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("few_samples"))  # each change of level empties the caches


@pytest.fixture(autouse=True, scope="session")
def shared_compilations(tmp_path_factory):
    """All of a run's workers and commands share compiled code, and none touches the user's own cache."""
    own = tmp_path_factory.getbasetemp()
    run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    settings = {"jax_compilation_cache_dir": str(run / "compiled"), "jax_persistent_cache_min_compile_time_secs": 0.1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(run / "cache"))
        for name, value in settings.items():
            jax.config.update(name, value)
            patch.setenv(name.upper(), str(value))
        yield


@pytest.fixture(autouse=True)
def optimization_level(request):
    """Unoptimised code compiles in half the time, and runs seven times slower."""
    wanted = bool(request.node.get_closest_marker("few_samples"))
    if jax.config.values["jax_disable_most_optimizations"] != wanted:
        jax.config.update("jax_disable_most_optimizations", wanted)
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(int(wanted))
        jax.clear_caches()
