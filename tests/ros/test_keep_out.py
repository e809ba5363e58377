"""Nav2 gets keep-out zones by a filter of its own; test_search.py has the built-in navigator's."""

from importlib.util import find_spec

import numpy as np
import pytest

from rig import Rig, until
from vlm_nav import body


@pytest.mark.skipif(not find_spec("nav2_simple_commander"), reason="needs Nav2")
def test_nav2_walks_round_a_zone_that_lies_across_its_way(tmp_path):
    settings = {"navigation.navigator": "nav2", "search.keep_out": "1.2,-0.4,1.8,0.4"}
    zone, gaps = np.stack(np.meshgrid(np.linspace(1.2, 1.8), np.linspace(-0.4, 0.4)), -1), []
    with Rig(tmp_path, settings) as rig:
        _, outcome = rig.send("red")

        def watched():
            gaps.append(body.clearance(rig.pose.inverse().apply(zone.reshape(-1, 2))).min())
            return outcome.result()

        assert until(watched, 180).result.outcome == "succeeded"
    assert min(gaps) > 0
