"""The navigation benchmark: seeded episodes on the real nodes, models and Gazebo."""

import json
import os
import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import vlm_nav
from sae_perception.hub import model_folder
from sae_perception.saving import code_digest, digest, write_whole
from vlm_nav.bench import verdicts
from vlm_nav.dds import confined_environment
from vlm_nav.demo import Demo, private_namespace, started
from vlm_nav.processes import Supervisor
from vlm_nav.provision.models import fetch_models
from vlm_nav.reporting.record import new_run_dir
from vlm_nav.reporting.report import write_summary
from vlm_nav.resources import resource
from vlm_nav.settings import Network, Settings
from vlm_nav.sim.episodes import Episode, generate_episode
from vlm_nav.sim.scorer import Run
from vlm_nav.stack import QUIET_THREADS, Simulation, node_command, ros_arguments, simulated


def run_benchmark(
    seeds: Sequence[int],
    settings: Settings,
    pace: float,
    revisit: bool,
    out: Path,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """One perception node serves all episodes; every other process starts anew for each."""
    fetch_models(settings)
    settings = settings.updated({"mission.memory": "", "view.window": False, "view.file": ""})
    identity, namespace, rows = _identity(settings, pace), private_namespace(), []
    facts = {"pipeline": settings.perception.pipeline, "navigator": settings.navigation.navigator}
    pauses = settings.navigation.navigator == "builtin"  # Nav2 takes a pause for a fault
    with ExitStack() as processes:
        shared = None
        for seed in seeds:
            saved = out / "saved" / identity / f"{seed}.json"
            if not saved.exists() or (revisit and "revisit" not in json.loads(saved.read_text())):
                shared = shared or processes.enter_context(
                    _perception(settings, namespace, out, pauses)
                )
                episode, folder = generate_episode(seed), new_run_dir(out / "episodes" / str(seed))
                with started(
                    Simulation(episode.world, seed, pace, pauses),
                    settings,
                    folder,
                    namespace,
                    shared,
                ) as demo:
                    row = _episode(demo, episode, revisit) | {
                        "folder": str(folder.relative_to(out.absolute()))
                    }
                write_whole(saved, json.dumps(row).encode())
            rows.append(row := json.loads(saved.read_text()))
            say(
                "{seed} {instruction!r}: ".format(**row)
                + f"{row['cause'] or 'right'}, in {row['seconds']:.0f} s"
            )
            summary = facts | verdicts.summarised(rows)
            summary["page"] = str(write_summary(out, summary, rows))
    result = {"version": 1} | summary | {"results": rows}
    write_whole(out / "nav.json", json.dumps(result, indent=1).encode())
    return result


def _episode(demo: Demo, episode: Episode, revisit: bool) -> dict[str, Any]:
    run, result = _followed(demo, episode)
    row = verdicts.judged(episode, run, result)
    write_whole(demo.folder / "truth.png", verdicts.picture(episode, run))
    if revisit:
        row["revisit"] = None
        if again := verdicts.revisiting(episode, run):
            row["revisit"] = verdicts.judged(again, *_followed(demo, again))
    return row


def _followed(demo: Demo, episode: Episode) -> tuple[Run, dict[str, Any]]:
    result = demo.follow(episode.instruction, episode.expected, lambda _: None)
    if result["outcome"] == "cancelled":  # by Ctrl-C, so it is no result
        raise KeyboardInterrupt
    assert demo.run
    return demo.run, result


def _perception(settings: Settings, namespace: str, out: Path, pauses: bool) -> Supervisor:
    env = os.environ | confined_environment(Network())
    env |= {} if pauses else QUIET_THREADS
    supervisor = Supervisor(out / "logs", env | {"ROS_LOG_DIR": str(out / "logs")})
    supervisor.start(
        "perception", node_command("perception", ros_arguments(simulated(settings), namespace))
    )
    return supervisor


def _identity(settings: Settings, pace: float) -> str:
    """All that an episode's result depends on, beside its seed."""
    chosen = settings.perception
    files = [
        *resource("sim").glob("*.yaml"),
        *resource("launch").glob("*.yaml"),
        *resource("urdf").iterdir(),
    ]
    files += [
        *model_folder(chosen.model_name).glob("*.json"),
        *map(Path, filter(None, [chosen.calibration])),
    ]
    weights = [
        (f.name, f.stat().st_mtime)
        for f in sorted(model_folder(chosen.model_name).glob("*.safetensors"))
    ]
    code = code_digest(), code_digest(Path(vlm_nav.__file__).parent)
    return digest(
        *code,
        settings,
        pace,
        platform.node(),
        weights,
        *(file.read_bytes() for file in sorted(files)),
    )
