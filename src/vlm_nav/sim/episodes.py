"""An episode from a seed: a home, an instruction, and which objects are right."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from vlm_nav.resources import resource
from vlm_nav.settings import read_yaml
from vlm_nav.sim.homes import Home, Piece, kinds
from vlm_nav.sim.world import PAINTS, World

SORTS = "single single sequence attribute absent single need sequence relation absent".split()
"""By the seed's last digit."""
IN_THE_FIRST_ROOM = (0, 3, 7)
"""The last digits for which a target may be where the robot starts. All others are elsewhere."""
BESIDE, WELL_APART = 0.5, 2.0
"""Metres from an anchor: to the right object, and to any other of its kind."""
Task = tuple[str, list[list[Piece]]]


@dataclass(frozen=True)
class Episode:
    seed: int
    sort: str
    world: World
    instruction: str
    expected: list[list[int]]
    """For each step, the indices of the right objects; none for an absent target."""


def generate_episode(seed: int) -> Episode:
    sort, home = SORTS[seed % 10], Home(seed)
    furnished, elsewhere = home.pieces, seed % 10 not in IN_THE_FIRST_ROOM
    for attempt in range(1000):
        home.pieces = list(furnished)
        if task := _MAKERS[sort](home):
            instruction, steps = task
            if not (elsewhere and any(p.room == home.start_room for step in steps for p in step)):
                break
        if attempt % 50 == 49:
            home.start_room = (home.start_room + 1) % len(home.rooms)
        if attempt == 500:  # no need can be met in this home as it is
            home.pieces = [piece for piece in furnished if piece.kind != "fire extinguisher"]
            home.add("fire extinguisher", home.start_room - 1 if home.start_room else 1)
            furnished = home.pieces
    world = home.world
    expected = [[world.objects.index(piece.things[-1]) for piece in step] for step in steps]
    return Episode(seed, sort, world, instruction, expected)


@cache
def _wordings() -> dict[str, Any]:
    return read_yaml(resource("sim/episodes.yaml"))


def _any(home: Home, options: Any) -> Any:
    ordered = sorted(options)
    return ordered[home.random.integers(len(ordered))] if ordered else None


def _worded(home: Home, sort: str, first: str, second: str = "") -> str:
    return str(_any(home, _wordings()[sort]).replace("A", first).replace("B", second))


def _targets(home: Home) -> set[str]:
    return {piece.kind for piece in home.pieces if kinds()[piece.kind].rooms}


def _all(home: Home, *names: str) -> list[Piece]:
    return [piece for piece in home.pieces if piece.kind in names]


def _single(home: Home) -> Task:
    kind = _any(home, _targets(home))
    return _worded(home, "single", kind), [_all(home, kind)]


def _sequence(home: Home) -> Task:
    first = _any(home, _targets(home))
    second = _any(home, _targets(home) - {first})
    return _worded(home, "sequence", first, second), [_all(home, first), _all(home, second)]


def _need(home: Home) -> Task | None:
    wording = _any(home, _wordings()["needs"])
    meeting = _wordings()["needs"][wording]
    return (wording, [_all(home, *meeting)]) if _all(home, meeting[0]) else None


def _absent(home: Home) -> Task:
    kind = _any(home, [name for name, one in kinds().items() if set(one.rooms) & set(home.uses)])
    for piece in _all(home, kind):
        home.remove(lambda other: other is piece)  # noqa: B023
        home.add_clutter(piece.room, 1)
    return _worded(home, "single", kind), [[]]


def _attribute(home: Home) -> Task | None:
    """The decoy, of another colour, is in the first room."""
    kind = _any(home, [name for name, one in kinds().items() if one.painted])
    wanted, other = home.random.permutation(list(PAINTS))[:2].tolist()
    home.remove(lambda piece: piece.kind == kind)
    target = home.add(kind, _any(home, range(len(home.rooms))), wanted)
    if target and home.add(kind, home.start_room, other):
        return _worded(home, "single", f"{wanted} {kind}"), [[target]]
    return None


def _relation(home: Home) -> Task | None:
    """The decoy, of the same kind and far from the anchor, is in the first room."""
    anchor = _any(home, [name for name in _targets(home) if len(_all(home, name)) == 1])
    if not anchor:
        return None
    [piece] = _all(home, anchor)
    fitting = {name for name, one in kinds().items() if home.uses[piece.room] in one.rooms}
    kind = _any(home, fitting - {anchor})
    home.remove(lambda other: other.kind == kind)
    target = home.add(kind, piece.room, suits=lambda floor: floor.gap(piece.floor) < BESIDE)
    if target and home.add(kind, home.start_room, suits=lambda f: f.gap(piece.floor) > WELL_APART):
        return _worded(home, "relation", kind, anchor), [[target]]
    return None


_MAKERS: dict[str, Callable[[Home], Task | None]] = {
    "single": _single,
    "sequence": _sequence,
    "need": _need,
    "absent": _absent,
    "attribute": _attribute,
    "relation": _relation,
}
