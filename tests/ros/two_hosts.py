"""A robot and a GPU host in two network namespaces. `test_off_board` runs this inside the first."""

import subprocess
import sys
from pathlib import Path

from rig import Codes, Rig, until
from vlm_nav.dds import confined_environment
from vlm_nav.settings import Network

ROBOT, HOST = "192.0.2.1", "192.0.2.2"  # addresses reserved for examples, and on no real network


def shell(script, *prefix):
    return subprocess.run(
        [*prefix, "sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def lose(percent):
    rule = f"numgen random mod 100 '<' {percent} drop" if percent < 100 else "drop"
    shell("nft flush ruleset; nft add table ip link")
    for hook, side in (("input", "iifname"), ("output", "oifname")):
        shell(f"nft 'add chain ip link {hook} {{ type filter hook {hook} priority 0; }}'")
        shell(f"nft add rule ip link {hook} {side} robot {rule}")


def packets_sent():
    return int(shell("grep robot: /proc/net/dev").split()[10])


def main(folder):
    # Each host has its own /dev/shm, or DDS would bypass the link.
    alone = "mount -t tmpfs none /dev/shm; ip link set lo up; "
    alone += "sysctl -qw net.ipv6.conf.default.disable_ipv6=1"
    shell(alone)
    holder = [
        "setpriv",
        "--pdeathsig",
        "KILL",
        "unshare",
        "-nm",
        "sh",
        "-c",
        f"{alone}; echo; exec sleep 900",
    ]
    host = subprocess.Popen(holder, stdout=subprocess.PIPE)
    host.stdout.readline()
    on_host = ["nsenter", "-t", str(host.pid), "-n", "-m", f"--wd={Path.cwd()}"]
    shell(f"ip link add robot type veth peer name host netns {host.pid}")
    shell(
        f"ip addr add {ROBOT}/24 dev robot; ip link set robot up; ip route add default via {HOST}"
    )
    shell(f"ip addr add {HOST}/24 dev host; ip link set host up", *on_host)

    (folder / "default").mkdir()
    with Rig(folder / "default") as rig:
        rig.walk()
    assert packets_sent() == 0, "by default nothing may leave the machine"

    remote = {"perception.remote": True, "network": {"address": ROBOT, "peer": HOST}}
    with Rig(
        folder,
        remote,
        ["mission", "navigator", "obstacles", "gate", "driver", "camera", "lidar", "clock"],
    ) as rig:
        theirs = confined_environment(Network(address=HOST, peer=ROBOT))
        skewed = [
            "env",
            *(f"{k}={v}" for k, v in theirs.items()),
            "DONT_FAKE_MONOTONIC=1",
            "faketime",
            "-f",
            "-90m",
        ]
        rig.commands["perception"] = [*on_host, *skewed, *rig.commands["perception"]]
        rig.start("perception")
        lose(5)
        result = rig.follow("red")
        assert result.outcome == "succeeded", result.error_msg
        _, outcome = rig.walk()
        assert rig.stops_after(lambda: lose(100))[0] < 0.5
        assert until(outcome.result, 8).result.error_code == Codes.PERCEPTION_FAILED
        lose(5)
        result = rig.follow("blue")
        assert result.outcome == "succeeded", result.error_msg


if __name__ == "__main__":
    main(Path(sys.argv[1]))
