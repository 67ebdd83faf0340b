import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of the local modules that are loaded. With lazy imports, those depend on
# which tests ran earlier in the process. It has no setting for this, and the patch fails if the name goes.
pytest.MonkeyPatch().setattr(providers, "_get_imported_constants", lambda _: providers._EMPTY_CONSTANTS)


@pytest.fixture(scope="session")
def data_directory() -> Path:
    """The directory of real and simulated exams, which are not part of the repository."""
    directory = os.environ.get("SPEEDIRT_DATA")
    if not directory:
        pytest.skip("SPEEDIRT_DATA does not name the directory of test data")
    return Path(directory)
