"""The commands that work through a data set: `sae calibrate` and `sae eval`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sae_perception.cli.options import Calibration, Loader, Tokens, guard_of, with_models
from sae_perception.decoding import METHODS, PROMPT, TOKENS, TRUNCATION, check_request
from sae_perception.errors import InputError
from sae_perception.terminal import Json, new_app, show, table

if TYPE_CHECKING:
    from sae_perception.evaluation.run import Run
    from sae_perception.models import Models

app = typer.Typer()
evaluate = new_app("Run a benchmark. A run that is stopped goes on where it was.")

Data = Annotated[Path, typer.Option(help="The folder of COCO, with CHAIR's word list or POPE.")]
Out = Annotated[Path, typer.Option(help="Where results and finished items are saved.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Use only this many images.")]
Methods = Annotated[str, typer.Option("--method", help=f"all, or some of {','.join(METHODS)}.")]
OUT = Path("runs/sae")
Against = Annotated[Path | None, typer.Option(help="Another run's result file, to pair with.")]


@app.command()
@with_models
def calibrate(
    load: Loader,
    data: Data,
    limit: Annotated[int, typer.Option(min=1, help="How many `fit` images to use.")] = 480,
    regions: Annotated[
        list[Path] | None, typer.Option(help="More images with boxes, for judging crops.")
    ] = None,
    strength: Annotated[
        float | None, typer.Option(min=0, help="SAE's; found if not given.")
    ] = None,
    crop_images: Annotated[int, typer.Option(min=1, help="How many also give crops.")] = 120,
    save: Annotated[Path | None, typer.Option(help="Write it here, and do not install it.")] = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Find a model's SAE layers and strength, and fit its probabilities."""
    from sae_perception.evaluation.coco import Coco

    if save and save.exists():
        raise InputError(f"{save} exists, and is not overwritten")
    samples = (coco := Coco(data)).samples("fit", limit)
    more = [Coco(folder).samples("fit", truth=False) for folder in regions or []]
    run = _run(load(), out)
    from sae_perception.calibration import install
    from sae_perception.evaluation import calibrating

    calibration, report = calibrating.calibrate(
        run, load.name, coco.words, samples, more, strength, crop_images
    )
    if save:
        calibration.write(save)
    report["file"] = str(save or install(calibration))
    lines = table(report["strengths"], ["chair_s", "chair_i", "recall", "f1", "repetition"])
    lines.append(
        "layers {first_layer} to {last_layer}, strength {strength}: {file}".format(**report)
    )
    _finish(run, "calibrate", report, lines, as_json)


@evaluate.command()
@with_models
def chair(
    load: Loader,
    data: Data,
    methods: Methods = "checked",
    tokens: Tokens = TOKENS,
    limit: Limit = None,
    out: Out = OUT,
    calibration: Calibration = None,
    as_json: Json = False,
) -> None:
    """Count the invented objects in captions. A later method may be `truncation`."""
    from sae_perception.evaluation.coco import Coco

    rest = [method for method in METHODS if method != "sae"]
    chosen = ["sae", *rest, TRUNCATION] if methods == "all" else _split(methods)
    check_request(PROMPT, chosen[:1] + [m for m in chosen if m != TRUNCATION], tokens)
    samples = (coco := Coco(data)).samples("eval", limit)
    run = _run(load(), out)
    from sae_perception.evaluation.captions import evaluate_chair

    guard = guard_of(run.models, calibration, samples)
    result = evaluate_chair(run, guard, coco.words, samples, chosen, PROMPT, tokens)
    columns = ["images", "chair_s", "chair_i", "recall", "precision", "f1", "length", "repetition"]
    _finish(run, "chair", result, table(result["methods"], columns), as_json)


@evaluate.command()
@with_models
def detect(
    load: Loader,
    data: Data,
    method: Annotated[str, typer.Option(help="The score whose figures come first.")] = "ours",
    ic: Annotated[bool, typer.Option("--ic", help="Add internal confidence; it is slow.")] = False,
    ablation: Annotated[
        int, typer.Option(min=0, help="Refit on this many `fit` images, without each signal.")
    ] = 0,
    tokens: Tokens = TOKENS,
    limit: Limit = None,
    out: Out = OUT,
    calibration: Calibration = None,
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
    run = _run(load(), out)
    from sae_perception.evaluation.detection import evaluate_detection

    guard = guard_of(run.models, calibration, samples)
    result = evaluate_detection(run, guard, coco, samples, tokens, ic or method == "ic", ablation)
    rows = result["methods"] | result.get("ablation", {})
    lines = table(rows, ["auroc", "ap", "auroc_at_equal_position", "calibration_error"])
    lines.append("{mentions} first mentions, {real_share:.0%} real; see {plot}".format(**result))
    _finish(run, "detect", {"method": method} | rows[method] | result, lines, as_json)


@evaluate.command()
@with_models
def pope(
    load: Loader,
    data: Data,
    methods: Methods = "checked",
    limit: Limit = None,
    against: Against = None,
    out: Out = OUT,
    calibration: Calibration = None,
    as_json: Json = False,
) -> None:
    """Answer POPE's questions. `checked` is `sae ask`; `greedy` is the untouched model."""
    from sae_perception.evaluation.pope_files import read_questions

    chosen = list(METHODS) if methods == "all" else _split(methods)
    check_request(PROMPT, chosen, TOKENS)
    questions, other = read_questions(data, limit), against and _rows_in(against, out / "pope.json")
    run = _run(load(), out)
    from sae_perception.evaluation.pope import FIGURES, evaluate_pope

    result = evaluate_pope(run, guard_of(run.models, calibration), questions, chosen)
    columns = ["questions", "errors", "f1", "accuracy", "precision", "recall", "yes_share"]
    lines = table(result["methods"], columns)
    if other:
        from sae_perception.evaluation.intervals import paired

        result["against"] = paired(FIGURES, result["rows"], other)
        lines += table({"difference": result["against"]}, columns[2:])
    _finish(run, "pope", result, lines, as_json)


@evaluate.command()
@with_models
def vhbench(
    load: Loader,
    data: Data,
    method: Annotated[
        str, typer.Option(help="Only greedy: the rule scores, and decodes nothing.")
    ] = "greedy",
    limit: Limit = None,
    against: Against = None,
    out: Out = OUT,
    as_json: Json = False,
) -> None:
    """Score true captions against false ones. Without a vhbench file, it builds our own."""
    from sae_perception.evaluation.coco import Coco
    from sae_perception.evaluation.pairs import files_named, read_pairs, read_yes_or_no

    if method != "greedy":
        raise InputError(
            f"the perplexity rule takes the untouched model: use greedy, not {method!r}"
        )
    coco, other = Coco(data), against and _rows_in(against, out / "vhbench.json")
    found = [file for name in ("vhbench", "caption_pairs") for file in files_named(data, name)]
    if (out / "vhbench.json").resolve() in map(Path.resolve, found):
        raise InputError("the result would replace vhbench.json in the data; choose another --out")
    files = {str(file.relative_to(data).with_suffix("")): file for file in found}
    questions = {
        k: v for f in files_named(data, "autohallusion") for k, v in read_yes_or_no(f, data).items()
    }
    if not files_named(data, "vhbench") and (coco.has_labels or not (files or questions)):
        from sae_perception.evaluation.pair_builder import build_pairs

        build_pairs(out / "our-pairs.jsonl", coco, limit)
        files = {"our own pairs": out / "our-pairs.jsonl"} | files
    sets = {
        name: dict(list(read_pairs(file, data).items())[:limit]) for name, file in files.items()
    }
    if not (sets := {name: pairs for name, pairs in sets.items() if pairs}) and not questions:
        raise InputError(f"{data} has no caption pairs to score")
    if other and not other.keys() & sets.keys():
        raise InputError(f"{against} has none of these sets: {', '.join(sets)}")
    run, lines = _run(load(), out), []
    from sae_perception.evaluation import vhbench as rule
    from sae_perception.evaluation.intervals import paired
    from sae_perception.saving import write_whole

    result: dict[str, Any] = {}
    if sets:
        results, rows = rule.evaluate_pairs(run, sets)
        write_whole(out / "vhbench.png", rule.chart(results))
        for name, own in results.items():
            lines += [
                f"{name}:",
                *table({"all": own} | own["categories"], ["pairs", "error", "blank_error"]),
            ]
            if other and name in other:
                own["against"] = paired(
                    rule.error_rates(rule.categories_of(sets[name])), rows[name], other[name]
                )
                lines += table({"difference": own["against"]}, ["all"])
        result = {"set": next(iter(results))} | next(iter(results.values()))
        result |= {"sets": results, "chart": str(out / "vhbench.png"), "rows": rows}
    if questions:
        result["yes_or_no"] = rule.evaluate_yes_or_no(run, dict(list(questions.items())[:limit]))
        lines += table({"yes or no": result["yes_or_no"]}, ["questions", "accuracy"])
    _finish(run, "vhbench", result, lines, as_json)


@evaluate.command()
def build_pairs(
    data: Data,
    out: Annotated[Path, typer.Option(help="A new file, such as DIR/vhbench/ours.jsonl.")],
    regions: Annotated[
        list[Path] | None, typer.Option(help="Frames from `vlm-nav bench frames`.")
    ] = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Build caption pairs in VHBench-10's categories, from labels and a text model."""
    from sae_perception.evaluation import pair_builder
    from sae_perception.evaluation.coco import Coco

    if out.exists():
        raise InputError(f"{out} exists, and is not overwritten")
    counts = pair_builder.build_pairs(out, Coco(data), limit, list(map(Coco, regions or [])))
    show(dict(counts), [f"{count} {category}" for category, count in counts.items()], as_json)


def _rows_in(file: Path, result: Path) -> Any:
    from sae_perception.evaluation.coco import in_format
    from sae_perception.evaluation.files import read_json

    if file.resolve() == result.resolve():
        raise InputError(f"the result would replace {file}; choose another --out")
    with in_format(file, "a result's"):
        return dict(read_json(file)["rows"])


def _split(methods: str) -> list[str]:
    return list(dict.fromkeys(method.strip().lower() for method in methods.split(",")))


def _run(models: "Models", out: Path) -> "Run":
    from sae_perception.evaluation.run import Run

    return Run(models, out)


def _finish(run: "Run", name: str, result: dict[str, Any], lines: list[str], as_json: bool) -> None:
    from sae_perception.saving import write_whole

    result = {"version": 1} | result | {"skipped": run.skipped}
    write_whole(run.out / f"{name}.json", json.dumps(result, indent=1).encode())
    result.pop("rows", None)  # each item's result, which `--against` reads from the file
    skipped = [f"{len(run.skipped)} images could not be read, and are left out"] * bool(run.skipped)
    show(result, lines + skipped, as_json)
