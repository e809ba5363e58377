"""The `sae` command. Inputs are checked before torch is imported, so that mistakes cost no wait."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sae_perception.decoding import METHODS, PROMPT, TOKENS, TRUNCATION, check_request
from sae_perception.errors import InputError
from sae_perception.terminal import Json, new_app, run_app, show, table

if TYPE_CHECKING:
    from sae_perception.evaluation.coco import Sample
    from sae_perception.evaluation.run import Run
    from sae_perception.guard import Guard, Thing
    from sae_perception.models import Models
    from sae_perception.regions import Image

app = new_app("Describe images with few invented objects, and measure how few.")
evaluate = new_app("Run a benchmark. A run that is stopped goes on where it was.")
app.add_typer(evaluate, name="eval")

Model = Annotated[str, typer.Option(help="base (SmolVLM2-500M), a hub name or a folder.")]
Segmenter = Annotated[
    str, typer.Option(help="boxes, mask2former[:NAME] or mmseg:CONFIG,CHECKPOINT.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[str, typer.Option(help="auto, int8, bfloat16 or float32.")]
Tiles = Annotated[bool, typer.Option("--tiles", help="Give SmolVLM up to 17 tiles, not one.")]
Calibration = Annotated[Path | None, typer.Option(help="A file from `sae calibrate`.")]
Tokens = Annotated[int, typer.Option("--max-new-tokens", help="The longest answer.")]
Data = Annotated[Path, typer.Option(help="The folder of COCO, with CHAIR's word list or POPE.")]
Out = Annotated[Path, typer.Option(help="Where results and finished items are saved.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Use only this many images.")]
Methods = Annotated[str, typer.Option("--method", help=f"all, or some of {','.join(METHODS)}.")]
OUT = Path("runs/sae")


@app.command()
def describe(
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
    model: Model = "base",
    calibration: Calibration = None,
    segmenter: Segmenter = "boxes",
    device: Device = "auto",
    precision: Precision = "auto",
    tiles: Tiles = False,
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
        guard = _guard(_models(model, segmenter, device, precision, tiles), calibration)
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
def ask(
    image: Path,
    question: str,
    tokens: Tokens = 48,
    picture: Annotated[Path | None, typer.Option(help="Draw the evidence into this .png.")] = None,
    model: Model = "base",
    calibration: Calibration = None,
    segmenter: Segmenter = "boxes",
    device: Device = "auto",
    precision: Precision = "auto",
    tiles: Tiles = False,
    as_json: Json = False,
) -> None:
    """Answer a question about an image. "Is there a ...?" gets a calibrated yes or no."""
    from sae_perception.images import as_rgb, picture_paths

    check_request(question, [], tokens)
    pictures, pixels = picture_paths(picture, [image]), as_rgb(image)
    guard = _guard(_models(model, segmenter, device, precision, tiles), calibration)
    said = guard.ask(pixels, question, tokens)
    result = {"answer": said.answer, "confidence": round(said.confidence, 4)}
    more = {"calibrated": said.calibrated, "objects": _listed(said.objects)[0]}
    show(result | more, [f"{said.answer} (confidence {said.confidence:.2f})"], as_json)
    _draw(pictures.get(image), said)


@app.command()
def calibrate(
    data: Data,
    limit: Annotated[int, typer.Option(min=1, help="How many `fit` images to use.")] = 480,
    regions: Annotated[
        list[Path] | None, typer.Option(help="More images with boxes, for judging crops.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Write it here, and do not install it.")] = None,
    out: Out = OUT,
    model: Model = "base",
    segmenter: Segmenter = "boxes",
    device: Device = "auto",
    precision: Precision = "auto",
    tiles: Tiles = False,
    as_json: Json = False,
) -> None:
    """Find a model's SAE layers and strength, and fit its probabilities."""
    from sae_perception.evaluation.coco import Coco

    if save and save.exists():
        raise InputError(f"{save} exists, and is not overwritten")
    samples = (coco := Coco(data)).samples("fit", limit)
    more = [Coco(folder).samples("fit", truth=False) for folder in regions or []]
    run = _run(_models(model, segmenter, device, precision, tiles), out)
    from sae_perception.calibration import install
    from sae_perception.evaluation import calibrating

    calibration, report = calibrating.calibrate(run, Path(model).name, coco.words, samples, more)
    if save:
        calibration.write(save)
    report["file"] = str(save or install(calibration))
    lines = table(report["strengths"], ["chair_s", "chair_i", "recall", "f1", "repetition"])
    lines.append(
        "layers {first_layer} to {last_layer}, strength {strength}: {file}".format(**report)
    )
    _finish(run, "calibrate", report, lines, as_json)


@evaluate.command()
def chair(
    data: Data,
    methods: Methods = "checked",
    tokens: Tokens = TOKENS,
    limit: Limit = None,
    out: Out = OUT,
    model: Model = "base",
    calibration: Calibration = None,
    segmenter: Segmenter = "boxes",
    device: Device = "auto",
    precision: Precision = "auto",
    tiles: Tiles = False,
    as_json: Json = False,
) -> None:
    """Count the invented objects in captions. A later method may be `truncation`."""
    from sae_perception.evaluation.coco import Coco

    rest = [method for method in METHODS if method != "sae"]
    chosen = ["sae", *rest, TRUNCATION] if methods == "all" else _split(methods)
    check_request(PROMPT, chosen[:1] + [m for m in chosen if m != TRUNCATION], tokens)
    samples = (coco := Coco(data)).samples("eval", limit)
    run = _run(_models(model, segmenter, device, precision, tiles), out)
    from sae_perception.evaluation.captions import evaluate_chair

    guard = _guard(run.models, calibration, samples)
    result = evaluate_chair(run, guard, coco.words, samples, chosen, PROMPT, tokens)
    columns = ["images", "chair_s", "chair_i", "recall", "precision", "f1", "length", "repetition"]
    _finish(run, "chair", result, table(result["methods"], columns), as_json)


@evaluate.command()
def detect(
    data: Data,
    method: Annotated[str, typer.Option(help="The score whose figures come first.")] = "ours",
    ic: Annotated[bool, typer.Option("--ic", help="Add internal confidence; it is slow.")] = False,
    ablation: Annotated[
        int, typer.Option(min=0, help="Refit on this many `fit` images, without each signal.")
    ] = 0,
    tokens: Tokens = TOKENS,
    limit: Limit = None,
    out: Out = OUT,
    model: Model = "base",
    calibration: Calibration = None,
    segmenter: Segmenter = "boxes",
    device: Device = "auto",
    precision: Precision = "auto",
    tiles: Tiles = False,
    as_json: Json = False,
) -> None:
    """Measure how well each score tells real objects from invented ones in greedy captions."""
    from sae_perception.evaluation import DETECTION_SCORES
    from sae_perception.evaluation.coco import Coco

    method = "ours" if method in ("checked", "greedy") else method.replace("-", "_")
    if method not in DETECTION_SCORES:
        raise InputError(f"unknown method {method!r}; use {', '.join(DETECTION_SCORES)}")
    check_request(PROMPT, [], tokens)
    samples = (coco := Coco(data)).samples("eval", limit)
    run = _run(_models(model, segmenter, device, precision, tiles), out)
    from sae_perception.evaluation.detection import evaluate_detection

    guard = _guard(run.models, calibration, samples)
    result = evaluate_detection(run, guard, coco, samples, tokens, ic or method == "ic", ablation)
    rows = result["methods"] | result.get("ablation", {})
    lines = table(rows, ["auroc", "ap", "auroc_at_equal_position", "calibration_error"])
    lines.append("{mentions} first mentions, {real_share:.0%} real; see {plot}".format(**result))
    _finish(run, "detect", {"method": method} | rows[method] | result, lines, as_json)


@evaluate.command()
def pope(
    data: Data,
    methods: Methods = "checked",
    limit: Limit = None,
    out: Out = OUT,
    model: Model = "base",
    calibration: Calibration = None,
    segmenter: Segmenter = "boxes",
    device: Device = "auto",
    precision: Precision = "auto",
    tiles: Tiles = False,
    as_json: Json = False,
) -> None:
    """Answer POPE's questions. `checked` is `sae ask`; `greedy` is the untouched model."""
    from sae_perception.evaluation.pope_files import read_questions

    chosen = list(METHODS) if methods == "all" else _split(methods)
    check_request(PROMPT, chosen, TOKENS)
    questions = read_questions(data, limit)
    run = _run(_models(model, segmenter, device, precision, tiles), out)
    from sae_perception.evaluation.pope import evaluate_pope

    result = evaluate_pope(run, _guard(run.models, calibration), questions, chosen)
    columns = ["questions", "errors", "f1", "accuracy", "precision", "recall", "yes_share"]
    _finish(run, "pope", result, table(result["methods"], columns), as_json)


def _split(methods: str) -> list[str]:
    return list(dict.fromkeys(method.strip().lower() for method in methods.split(",")))


def _models(model: str, segmenter: str, device: str, precision: str, tiles: bool) -> "Models":
    from sae_perception.hub import model_folder

    model_folder(model)  # fails before torch's slow import
    from sae_perception.models import Models

    return Models.load(model, segmenter=segmenter, device=device, precision=precision, tiles=tiles)


def _guard(models: "Models", calibration: Path | None, samples: Iterable["Sample"] = ()) -> "Guard":
    from sae_perception.guard import Guard

    if not (guard := Guard(models, calibration)).calibrated:
        print("sae: these models are not calibrated; `sae calibrate` does that", file=sys.stderr)
    if seen := len(guard.fitted_on & {sample.id for sample in samples}):
        print(
            f"sae: {seen} of these images were used to calibrate, which flatters it",
            file=sys.stderr,
        )
    return guard


def _run(models: "Models", out: Path) -> "Run":
    from sae_perception.evaluation.run import Run

    return Run(models, out)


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


def _finish(run: "Run", name: str, result: dict[str, Any], lines: list[str], as_json: bool) -> None:
    from sae_perception.saving import write_whole

    result = {"version": 1} | result | {"skipped": run.skipped}
    write_whole(run.out / f"{name}.json", json.dumps(result, indent=1).encode())
    skipped = [f"{len(run.skipped)} images could not be read, and are left out"] * bool(run.skipped)
    show(result, lines + skipped, as_json)


def main() -> None:
    run_app(app, "sae")
