"""The `sae` command. Inputs are checked before torch is imported, so that mistakes cost no wait."""

from sae_perception.cli import asking, measuring, weave
from sae_perception.terminal import new_app, run_app

app = new_app("Describe images with few invented objects, and measure how few.")
app.add_typer(asking.app)
app.add_typer(measuring.app)
app.add_typer(measuring.evaluate, name="eval")
app.add_typer(weave.app, name="weave")


def main() -> None:
    run_app(app, "sae")
