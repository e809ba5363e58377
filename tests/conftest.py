import os
import random
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from vlm_nav.dds import confined_environment
from vlm_nav.settings import Network

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.update(confined_environment(Network()), ROS_DOMAIN_ID=str(random.randint(1, 100)))


@pytest.fixture(scope="session")
def needs():
    """Skips a test for want of something optional, except in CI, where that is a failure."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def data():
    if "VLM_NAV_DATA" not in os.environ:
        pytest.skip("VLM_NAV_DATA names no data folder")
    return Path(os.environ["VLM_NAV_DATA"])


@pytest.fixture(scope="module")
def perception():
    """The real models."""
    from vlm_nav.perception import Perception
    from vlm_nav.settings import Settings

    return Perception(Settings())
