import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
UNSHARE = ["unshare", "-nm"] if os.geteuid() == 0 else ["unshare", "-rnm"]


def test_perception_on_another_host_with_loss_a_cut_link_and_a_skewed_clock(needs, tmp_path):
    needs(all(map(shutil.which, ["ip", "nft", "faketime"])), "iproute2, nftables and faketime")
    needs(subprocess.run([*UNSHARE, "true"]).returncode == 0, "network namespaces")
    path = os.pathsep.join([str(HERE.parent), os.environ.get("PYTHONPATH", "")])
    command = [*UNSHARE, sys.executable, HERE / "two_hosts.py", tmp_path]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
