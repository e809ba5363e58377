from rig import Rig, until
from vlm_nav.ros.checkup import robot_findings


def test_names_each_fault_of_a_running_robot_with_its_fix(tmp_path):
    with Rig(tmp_path, only=["clock", "camera", "lidar", "driver", "obstacles", "gate"]) as rig:
        until(lambda: rig.node.count_publishers(f"/{rig.namespace}/hazard_scan"))
        until(lambda: rig.node.count_publishers(f"/{rig.namespace}/gate/status"))
        wrong = {"lidar.topic": "laser", "camera.depth_topic": "camera/camera/color/image_raw"}
        found = {
            one.check: one
            for one in robot_findings(rig.settings.updated(wrong), rig.namespace, True)
        }
    assert [found[name].status for name in ("camera.info_topic", "base.odom_topic")] == ["ok"] * 2
    assert f"/{rig.namespace}/scan" in found["lidar.topic"].fix
    assert "bgr8" in found["images"].detail
    assert (found["perception"].status, "vlm-nav perception" in found["perception"].fix) == (
        "fault",
        True,
    )
