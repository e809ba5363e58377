"""Commands that need neither ROS nor Gazebo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sae_perception.terminal import Json, show
from vlm_nav.cli.options import Instruction, Runs, say, with_settings
from vlm_nav.language.instruction import cleaned
from vlm_nav.language.step import START, labels_of

if TYPE_CHECKING:
    from vlm_nav.perception import Perception
    from vlm_nav.settings import Settings

app = typer.Typer()


@app.command()
@with_settings
def plan(settings: "Settings", instruction: Instruction, as_json: Json = False) -> None:
    """Show the things that the robot would walk to, in order."""
    instruction = cleaned(instruction)
    steps = _perception(settings, planning_only=True).plan(instruction)
    listed = [{name: value for name, value in step._asdict().items() if value} for step in steps]
    show({"steps": listed}, [f"{n}. {step}" for n, step in enumerate(steps, 1)], as_json)


@app.command()
@with_settings
def locate(
    settings: "Settings",
    instruction: Instruction,
    rgb: Annotated[Path, typer.Option(help="The colour image.")],
    depth: Annotated[Path, typer.Option(help="16-bit PNG in mm, or float TIFF or .npy in m.")],
    intrinsics: Annotated[str, typer.Option(help="FX,FY,CX,CY or a camera_info YAML file.")],
    picture: Annotated[Path | None, typer.Option(help="Save the image with its boxes.")] = None,
    as_json: Json = False,
) -> None:
    """Find an instruction's targets in one RGB-D frame."""
    from sae_perception.images import check_new_picture, write_picture
    from vlm_nav.files import read_frame

    instruction, frame = cleaned(instruction), read_frame(rgb, depth, intrinsics)
    if picture:
        check_new_picture(picture)
    from vlm_nav.mission.choice import answer_in_one_frame
    from vlm_nav.reporting.pictures import annotated

    perception = _perception(settings)
    steps = [step for step in perception.plan(instruction) if step.target != START]
    labels = labels_of(steps)
    look = perception.look(frame, labels, thorough=any(step.is_choosy for step in steps))
    targets = [answer_in_one_frame(step, look) for step in steps]
    if picture:
        write_picture(picture, annotated(frame.color, look.sightings))
    lines = [
        f"{t['label']}: "
        + (f"at {t['position']} m" if t["found"] else "not found")
        + f" ({t['reason']})"
        for t in targets
    ]
    show({"targets": targets}, lines, as_json)


@app.command()
@with_settings
def replay(
    settings: "Settings",
    bag: Annotated[Path, typer.Argument(help="A ROS 2 bag's folder, or its .mcap or .db3 file.")],
    instruction: Instruction,
    out: Runs = Path("runs"),
    as_json: Json = False,
) -> None:
    """Run perception and memory on a recording."""
    from vlm_nav.replay.replay import replay as run

    result = run(bag, cleaned(instruction), settings, out, say)
    lines = [
        "{label}: at {position} m, with belief {belief} from {spots} places".format(**target)
        if target["found"]
        else f"{target['label']}: not confirmed"
        for target in result["targets"]
    ]
    lines += ["the bag has no poses, so positions are from the camera"] * (not result["poses"])
    show(result, [*lines, f"report: {result['run_dir']}/report.html"], as_json)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(help="A run's folder.")], as_json: Json = False
) -> None:
    """Make a run's HTML report again, as after it was killed."""
    from vlm_nav.reporting.report import write_report

    show({"report": (file := str(write_report(folder)))}, [file], as_json)


def _perception(settings: "Settings", planning_only: bool = False) -> "Perception":
    from sae_perception import hub

    folder = hub.model_folder(settings.perception.model_name)  # fails before torch's slow import
    from vlm_nav.perception import Perception

    if planning_only:  # which needs no experts
        settings = settings.updated({"perception.model": str(hub.base_folder(folder))})
    return Perception(settings)
