"""Makes the README's animation from the first mission of a run in the demo room."""

from pathlib import Path

import PIL.Image
import PIL.ImageDraw
import typer

from vlm_nav.reporting.events import EVENTS_FILE, read_lines
from vlm_nav.sim.scorer import TRUTH_FILE
from vlm_nav.sim.world import demo_world

WIDTH, HEIGHT, BAR, PER_METRE = 480, 270, 28, 50


def main(run: Path, out: Path):
    events = [event for event in read_lines(run / EVENTS_FILE) if event["mission"] == 1]
    track, world, frames = read_lines(run / TRUTH_FILE), demo_world(), []
    page, message = PIL.Image.new("RGB", (WIDTH + 310, HEIGHT + BAR), "white"), ""
    draw = PIL.ImageDraw.Draw(page)

    def pixel(x, y):
        return WIDTH + 10 + x * PER_METRE, BAR + HEIGHT - 10 - y * PER_METRE

    for x0, y0, x1, y1 in world.walls:
        draw.line([pixel(x0, y0), pixel(x1, y1)], "black", 3)
    for thing in world.objects:
        draw.point(
            [pixel(x, y) for x, y, _ in thing.surface[::5]],
            "silver" if thing.kind != "rug" else "white",
        )
    for event in events:
        message = event.get("message", message)
        if event["event"] == "look":
            page.paste(PIL.Image.open(run / event["picture"]).resize((WIDTH, HEIGHT)), (0, BAR))
        if event["event"] in ("look", "arrived"):
            path = [pixel(x, y) for stamp, x, y, _ in track if stamp <= event["time"]]
            draw.line(path, "royalblue", 3)
            draw.circle(path[-1], *((7, "green") if event["event"] == "arrived" else (3, "navy")))
            draw.rectangle((0, 0, page.width, BAR - 1), "white")
            seconds = event["time"] - events[0]["time"]
            text = f'"{events[0]["instruction"]}"    {seconds:.0f} s: {message.split(";")[0]}'
            draw.text((4, 4), text, "black", font_size=16)
            frames.append(page.quantize(96))
    frames[0].save(out, save_all=True, append_images=frames[1:], duration=1100, loop=0)


if __name__ == "__main__":
    typer.run(main)
