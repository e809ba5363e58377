"""What the project's commands share: how they print, and how they end."""

import inspect
import json
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from sae_perception.errors import InputError, UserFacingError

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Command = Callable[..., None]


def new_app(purpose: str) -> typer.Typer:
    return typer.Typer(
        help=purpose, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


def sharing(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """Gives a command the options of `build`, and passes what that makes of them as `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(**given: Any) -> None:
            command(**{name: build(**{option: given.pop(option) for option in shared})}, **given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
        with_options.__dict__["__signature__"] = inspect.Signature(parameters)
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate


def show(result: dict[str, Any], lines: list[str], as_json: bool) -> None:
    text = json.dumps(result, allow_nan=False) if as_json else "\n".join(lines)
    print("".join(c for c in text if c.isprintable() or c == "\n"), flush=True)


def table(rows: dict[str, dict[str, Any]], columns: list[str]) -> list[str]:
    """Markdown, with the interval after each figure that has one."""

    def cell(row: dict[str, Any], column: str) -> str:
        value, interval = row.get(column), row.get("intervals", {}).get(column)
        text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
        return text + ("" if interval is None else " ({:.3f} to {:.3f})".format(*interval))

    cells = [["", *columns], *([name, *(cell(r, c) for c in columns)] for name, r in rows.items())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]


def run_app(app: typer.Typer, name: str) -> None:
    sys.argv[1:] = sys.argv[1:] or ["--help"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(app(prog_name=name, standalone_mode=False))
    except typer.TyperException as error:
        print(f"{name}: {error.format_message()}", file=sys.stderr)
        sys.exit(InputError.exit_status)
    except UserFacingError as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
