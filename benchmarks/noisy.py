"""How long edits in a quiet namespace wait while the hook hangs for every parent of another namespace."""

from concurrent.futures import ThreadPoolExecutor

from benchmarks import web_apps
from benchmarks.program import Program
from benchmarks.run import Figures, fresh_run, named
from benchmarks.workloads import CONFIGS, settle, thing
from tests.rig.api import obj

# hook.js never answers for a parent in this namespace.
NOISY_NAMESPACE = "noisy"
HOOK_TIMEOUT = "2s"
# At any scale, the edits then last half as long as 50 workers need to try each noisy parent once.
SECONDS_BETWEEN_EDITS = 0.3


def measure(program: Program, parents: int) -> Figures:
    """Create the noisy parents, and from the same moment edit each converged quiet parent once."""
    noisy_parents = [
        obj("Thing", f"noisy-{n}", namespace=NOISY_NAMESPACE, spec={}) for n in range(parents * 3 // 4)
    ]
    # A percentile needs two values.
    quiet_names = [f"quiet-{n}" for n in range(max(2, parents // 20))]
    with fresh_run(program, f"noisy, with {len(noisy_parents):,} parents whose hook hangs") as run:
        run.api.create(obj("Namespace", NOISY_NAMESPACE))
        run.create_all(thing(name, 1) for name in quiet_names)
        hooks = run.hooks(sync="/configs")
        hooks["sync"]["webhook"]["timeout"] = HOOK_TIMEOUT
        run.create_controller("configs", hooks, CONFIGS)
        run.start()
        settle(run, len(quiet_names))

        with ThreadPoolExecutor(1) as pool:
            arrival = pool.submit(run.create_all, noisy_parents)
            delays = web_apps.edit_delays(run, quiet_names, SECONDS_BETWEEN_EDITS)
            arrival.result()
        return named("Change beside a noisy namespace", web_apps.percentiles(delays) | run.health())
