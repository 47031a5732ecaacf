import os

import hypothesis
import pytest
from switches import without

# The tests, and the manual's code that they run, send nothing anywhere. MLflow logs to the working folder.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", ORT_DISABLE_TELEMETRY="1")
os.environ.update(MLFLOW_TRACKING_URI="mlruns", MLFLOW_ALLOW_FILE_STORE="true")

# No test is timed, since a busy machine or a sanitizer would fail it.
hypothesis.settings.register_profile("untimed", deadline=None)
hypothesis.settings.load_profile("untimed")


@pytest.fixture(scope="module")
def full_solver():
    """Send all but the smallest pairs to the full solver, so that quick tests reach its rounds, cache and float32."""
    with pytest.MonkeyPatch.context() as patch, without("small_solver"):
        patch.setattr("kernelsvm._runtime.costs.CHEAP_DUAL_ROWS", 256)
        yield
