import gc
import multiprocessing
import os

# Tests run side by side, one to a core. This must come before NumPy and torch load.
for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Each subprocess env would otherwise spend seconds importing torch for itself.
multiprocessing.set_forkserver_preload(["curriculum_gym.zoo.running.training", "torch._dynamo"])


def pytest_collection_finish():
    # The imported modules live to the end, so the garbage collector need not walk them again.
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def record_of_trust(tmp_path_factory):
    """Keep what the tests train out of the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CURRICULUM_GYM_HOME", str(tmp_path_factory.mktemp("home")))
        yield
