"""The commands that look at the user's own images."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sae_perception.cli.options import Calibration, Loader, Tokens, guard_of, with_models
from sae_perception.decoding import METHODS, PROMPT, TOKENS, check_request
from sae_perception.errors import InputError
from sae_perception.terminal import Json, show

if TYPE_CHECKING:
    from sae_perception.guard import Thing
    from sae_perception.regions import Image

app = typer.Typer()


@app.command()
@with_models
def describe(
    load: Loader,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", show_default=False)],
    method: Annotated[str, typer.Option(help=", ".join(METHODS))] = "checked",
    prompt: str = PROMPT,
    tokens: Tokens = TOKENS,
    picture: Annotated[
        Path | None, typer.Option(help="Draw the evidence: a .png, or a folder for many images.")
    ] = None,
    graphs: Annotated[
        bool,
        typer.Option("--compile", help="On a GPU, replay greedy, sae or sae-tuned as a graph."),
    ] = False,
    calibration: Calibration = None,
    as_json: Json = False,
) -> None:
    """Describe each image, and give the probability that each object named is really there."""
    from sae_perception.images import as_rgb, picture_paths

    check_request(prompt, [method], tokens)
    pictures, read = picture_paths(picture, images), []

    def readable() -> Iterator["Image"]:
        for path in images:
            try:
                image = as_rgb(path)
            except InputError as error:
                print(f"sae: {error}", file=sys.stderr)
            else:
                read.append(path)
                yield image

    if (first := next(waiting := readable(), None)) is not None:
        guard = guard_of(load(), calibration)
        guard = guard.compile() if graphs else guard
        for n, said in enumerate(
            guard.describe_all(chain([first], waiting), prompt, method, tokens)
        ):
            objects, lines = _listed(said.objects)
            result = {"image": str(read[n]), "text": said.text, "objects": objects}
            heading = [f"{read[n]}:"] * (len(images) > 1)
            show(result | {"calibrated": guard.calibrated}, [*heading, said.text, *lines], as_json)
            _draw(pictures.get(read[n]), said)
    sys.exit(InputError.exit_status if len(read) < len(images) else 0)


@app.command()
@with_models
def ask(
    load: Loader,
    image: Path,
    question: str,
    tokens: Tokens = 48,
    picture: Annotated[Path | None, typer.Option(help="Draw the evidence into this .png.")] = None,
    calibration: Calibration = None,
    as_json: Json = False,
) -> None:
    """Answer a question about an image. "Is there a ...?" gets a calibrated yes or no."""
    from sae_perception.images import as_rgb, picture_paths

    check_request(question, [], tokens)
    pictures, pixels = picture_paths(picture, [image]), as_rgb(image)
    guard = guard_of(load(), calibration)
    said = guard.ask(pixels, question, tokens)
    result = {"answer": said.answer, "confidence": round(said.confidence, 4)}
    more = {"calibrated": said.calibrated, "objects": _listed(said.objects)[0]}
    show(result | more, [f"{said.answer} (confidence {said.confidence:.2f})"], as_json)
    _draw(pictures.get(image), said)


def _listed(things: list["Thing"]) -> tuple[list[dict[str, Any]], list[str]]:
    objects = [
        {"name": t.name, "reliability": round(t.reliability, 4), "sae": round(t.sae, 4)}
        for t in things
    ]
    return objects, [f"  {thing.reliability:.2f}  {thing.name}" for thing in things]


def _draw(path: Path | None, said: Any) -> None:
    if path:
        from sae_perception.images import write_picture
        from sae_perception.picture import draw

        write_picture(path, draw(said.scene, said.objects))
