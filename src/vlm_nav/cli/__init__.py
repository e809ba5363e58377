"""The `vlm-nav` command. Each command imports what it needs, so that `--help` is instant."""

from sae_perception.terminal import new_app, run_app
from vlm_nav.cli import bench, machine, missions, offline

app = new_app("Tell a Unitree Go1 where to go.")
for group in (missions, offline, machine):
    app.add_typer(group.app)
app.add_typer(bench.app, name="bench")


def main() -> None:
    run_app(app, "vlm-nav")
