"""The one configuration. YAML, `--set` and ROS parameters share its dotted names."""

import difflib
import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from sae_perception.errors import InputError, first_line

Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=1, le=65535)]
MAX_YAML_BYTES = 1 << 20


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Mount(Section):
    """A sensor's pose, from the floor under the trunk's centre. Positive pitch looks down."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0


class Camera(Section):
    driver: Literal["realsense", "none"] = "realsense"
    color_topic: str = "camera/camera/color/image_raw"
    depth_topic: str = "camera/camera/aligned_depth_to_color/image_raw"
    info_topic: str = "camera/camera/color/camera_info"
    mount: Mount = Mount(x=0.25, z=0.42, pitch=0.1)


class Lidar(Section):
    topic: str = "scan"
    frame: str = "laser"
    mount: Mount = Mount(z=0.5)


class Base(Section):
    driver: Literal["go1", "none"] = "go1"
    host: str = "192.168.123.161"
    port: Port = 8082
    odom_topic: str = "odom"
    cmd_vel_topic: str = "cmd_vel"
    stamped_cmd_vel: bool = False
    min_speed: PositiveFloat = 0.2
    min_turn_rate: PositiveFloat = 0.25


class Safety(Section):
    max_speed: float = Field(default=0.5, gt=0, le=1.0)
    max_turn_rate: float = Field(default=1.0, gt=0, le=4.0)
    max_acceleration: PositiveFloat = 1.0
    max_turn_acceleration: PositiveFloat = 3.0
    obstacle_margin: PositiveFloat = 0.05
    sensor_timeout: PositiveFloat = 0.4
    min_battery: Share = 0.15
    start_stopped: bool = True
    trust_unseen_floor: bool = False
    dry_run: bool = False


class Perception(Section):
    model: str = ""
    grounder: Literal["detr", "yolo-world"] = "detr"
    detector: str = ""
    adviser: str = Field(default="HuggingFaceTB/SmolLM2-1.7B-Instruct", min_length=1)
    device: str = "auto"
    precision: Literal["auto", "int8", "bfloat16", "float32"] = "auto"
    calibration: str = ""
    guided: bool = True
    pipeline: Literal["full", "paper", "paper-no-sae"] = "full"
    remote: bool = False

    @property
    def model_name(self) -> str:
        return self.model or "base"


class Navigation(Section):
    navigator: Literal["builtin", "nav2"] = "builtin"
    map: str = ""
    stand_off: float = Field(default=0.8, ge=0.55, le=0.85)


class Search(Section):
    radius: float = Field(default=25.0, ge=1, le=100)
    keep_out: str = Field(default="", max_length=10_000)

    @field_validator("keep_out", mode="before")
    @classmethod
    def _as_text(cls, zones: Any) -> str:
        """A ROS parameter cannot be a list of lists, so YAML's lists become text."""
        if isinstance(zones, str) and zones.lstrip().startswith("["):
            zones = json.loads(zones)
        if isinstance(zones, list) and zones and isinstance(zones[0], list | str):
            zones = ";".join(map(str, zones))
        return re.sub(r"[][()]", "", str(zones))

    @model_validator(mode="after")
    def _has_zones(self) -> Self:
        _ = self.zones
        return self

    @property
    def zones(self) -> list[list[tuple[float, float]]]:
        """Polygons in the map frame."""
        zones = []
        for zone in filter(str.strip, self.keep_out.split(";")):
            numbers = [float(n) for n in zone.replace(",", " ").split()]
            if len(numbers) < 4 or len(numbers) % 2 or not all(math.fabs(n) < 500 for n in numbers):
                raise ValueError("a keep_out zone is two opposite corners, or a polygon's, as x, y")
            x0, y0, x1, y1 = numbers[:4]
            numbers = numbers if numbers[4:] else [x0, y0, x1, y0, x1, y1, x0, y1]
            zones.append(list(zip(numbers[::2], numbers[1::2], strict=True)))
        return zones


class Recording(Section):
    bag: bool = False
    max_megabytes: float = Field(default=2000.0, ge=1)


class View(Section):
    window: bool = False
    file: str = ""

    def check_file(self) -> None:
        file = Path(self.file).expanduser()
        if self.file and (file.exists() or not file.parent.is_dir()):
            raise InputError(f"view.file must be a new file in a folder that exists, not {file}")


class Mission(Section):
    step_timeout: PositiveFloat = 600.0
    inference_timeout: PositiveFloat = 90.0
    ready_timeout: PositiveFloat = 120.0
    fault_timeout: PositiveFloat = 3.0
    run_dir: str = ""
    memory: str = ""


class Network(Section):
    confine: bool = True
    address: str = ""
    peer: str = ""


class Settings(Section):
    profile: Literal["small"] = "small"
    camera: Camera = Camera()
    lidar: Lidar = Lidar()
    base: Base = Base()
    safety: Safety = Safety()
    perception: Perception = Perception()
    navigation: Navigation = Navigation()
    search: Search = Search()
    mission: Mission = Mission()
    record: Recording = Recording()
    view: View = View()
    network: Network = Network()

    @model_validator(mode="after")
    def _can_leave_the_dead_band(self) -> Self:
        if self.base.min_speed > self.safety.max_speed:
            raise ValueError("safety.max_speed is below base.min_speed: the robot could not walk")
        if self.base.min_turn_rate > self.safety.max_turn_rate:
            raise ValueError("safety.max_turn_rate is below base.min_turn_rate: it could not turn")
        return self

    def for_rendered_images(self) -> "Settings":
        """`weave` was trained on them. On real images it finds less than its base does."""
        chosen = self.perception
        return (
            self
            if chosen.model or chosen.calibration
            else self.updated({"perception.model": "weave"})
        )

    def dotted(self) -> dict[str, Any]:
        return _flatten(self.model_dump())

    def updated(self, values: Mapping[str, Any]) -> "Settings":
        """A copy with these dotted or nested values. Raises InputError for a wrong one."""
        known, changes = self.dotted(), _flatten(values)
        if unknown := sorted(changes.keys() - known.keys()):
            close = difflib.get_close_matches(unknown[0], known, n=1, cutoff=0.4)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise InputError(f"unknown setting {unknown[0]!r}{hint}")
        try:
            return Settings.model_validate(_nest(known | changes))
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"]))
            if not name:
                raise InputError(problem["msg"].removeprefix("Value error, ")) from None
            raise InputError(f"setting {name} is {problem['input']!r}: {problem['msg']}") from None


def load_settings(
    file: Path | None = None, assignments: Iterable[str] = (), defaults: Settings | None = None
) -> Settings:
    """Defaults, then a YAML file (plain, or in ROS's parameter layout), then NAME=VALUE pairs."""
    values = {}
    for name, value in _flatten(read_yaml(file) if file else {}).items():
        values[name.rpartition("ros__parameters.")[2]] = value
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {assignment!r}")
        values[name.strip()] = value.strip()
    return (defaults or Settings()).updated(values)


class _StrictLoader(yaml.SafeLoader):
    """Refuses repeated keys, where PyYAML would silently drop all but the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} appears twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[Any, Any]:
    if not isinstance(content := load_yaml(path), dict | None):
        raise InputError(f"{path} must hold `name: value` lines")
    return content or {}


def load_yaml(path: Path) -> Any:
    """The file's first document."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path} is over {MAX_YAML_BYTES >> 20} MB: not a settings file")
        return next(yaml.load_all(path.read_bytes(), _StrictLoader), None)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not YAML: {first_line(error)}") from None


def _flatten(values: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    if prefix.count(".") > 8:
        raise InputError(f"setting {prefix[:-1]} is nested too deeply")
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif value is not None:  # a section whose lines are all commented out
            flat[f"{prefix}{key}"] = value
    return flat


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in flat.items():
        *sections, leaf = name.split(".")
        place = nested
        for section in sections:
            place = place.setdefault(section, {})
        place[leaf] = value
    return nested
