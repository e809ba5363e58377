"""Self-contained HTML pages, for a run and for a benchmark. All text in them is escaped."""

import base64
import json
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import jinja2

from sae_perception.errors import InputError
from sae_perception.saving import write_whole
from sae_perception.verdict import ACCEPT, DOUBT
from vlm_nav.reporting.events import EVENTS_FILE, read_lines

REPORT_FILE = "report.html"
MAX_MISSIONS, MAX_LOOKS, MAX_SIGHTINGS = 10, 60, 8
"""The latest of a run; the latest of a mission; and the strongest for a target."""
_PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("vlm_nav.reporting"), autoescape=True, trim_blocks=True
)


def write_report(folder: Path) -> Path:
    """From the files in the folder alone, so also for a run that was killed."""
    try:
        events = read_lines(folder / EVENTS_FILE)
        grouped = [list(some) for _, some in groupby(events, lambda event: event["mission"])]
        missions = [_mission(folder, some) for some in grouped[-MAX_MISSIONS:]]
        result = folder / "result.json"
        stored = json.loads(result.read_text()) if result.exists() else {}
        truth = (
            stored.get("truth")
            if events and stored.get("mission", 1) == events[-1]["mission"]
            else None
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot read the run in {folder}: {error}") from None
    if not missions:
        raise InputError(f"{folder} holds no run: it has no events in {EVENTS_FILE}")
    return _write(folder / REPORT_FILE, "run.html", missions=missions[::-1], truth=truth)


def write_summary(folder: Path, summary: dict[str, Any], episodes: list[dict[str, Any]]) -> Path:
    return _write(folder / "index.html", "benchmark.html", summary=summary, episodes=episodes)


def _write(file: Path, page: str, **facts: Any) -> Path:
    text = _PAGES.get_template(page).render(accept=ACCEPT, doubt=DOUBT, **facts)
    write_whole(file, text.encode(errors="replace"))
    return file


def _mission(folder: Path, events: list[dict[str, Any]]) -> dict[str, Any]:
    start, number = events[0], int(events[0]["mission"])
    end = next((event for event in events if event["event"] == "end"), {})
    for event in events:
        event["at"] = event["time"] - start["time"]
    looks = [event for event in events if event["event"] == "look"]
    for look in looks:
        look["file"] = folder / Path(look["picture"]).name
    for look in looks[-MAX_LOOKS:]:
        look["image"] = _embedded(look["file"], 480)
    sightings = [seen | {"look": look} for look in looks for seen in look["sightings"]]
    labels = [
        *next((e["labels"] for e in events if "labels" in e), []),
        *(s["target"] for s in sightings),
    ]
    targets, said = {}, [event for event in events if "message" in event]
    for label in dict.fromkeys(labels):
        own = sorted((s for s in sightings if s["target"] == label), key=lambda s: -s["confidence"])
        targets[label] = {
            "objects": [thing for thing in end.get("objects", []) if thing["label"] == label],
            "sightings": [
                seen | {"image": _embedded(seen["look"]["file"], 240, seen["box"])}
                for seen in own[:MAX_SIGHTINGS]
            ],
        }
    return {
        "instruction": start["instruction"],
        "outcome": end.get("outcome", "interrupted"),
        "message": end.get("message", "the run ended before this mission did"),
        "seconds": events[-1]["at"],
        "map": _embedded(folder / f"map-{number}.png", 720)
        or _embedded(folder / f"mission-{number}.png", 1600),
        "timeline": [[*alike][-1] for _, alike in groupby(said, _gist)],
        "decisions": {event["object"]: event["message"] for event in said if "object" in event},
        "targets": targets,
        "looks": looks[-MAX_LOOKS:],
    }


def _gist(event: dict[str, Any]) -> str:
    """A search says the same at each look, with a new figure after the semicolon."""
    return str(event["message"]).partition(";")[0]


def _embedded(file: Path, side: int, box: list[int] | None = None) -> str:
    """A data URI, or nothing if the picture was never saved."""
    if not file.is_file() or (pixels := cv2.imread(str(file))) is None:
        return ""
    if box:
        x0, y0, x1, y1 = box
        pixels = pixels[max(y0 - 30, 0) : y1 + 30, max(x0 - 30, 0) : x1 + 30]
    zoom = min(1, side / max(pixels.shape[:2]))
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 82])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
