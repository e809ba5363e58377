"""The fastest peer: llama.cpp's server on loopback, giving the description and no more."""

import base64
import json
import os
import socket
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from shutil import which
from typing import Any

import cv2

from sae_perception.errors import InputError, SetupError
from sae_perception.published import TOKENS, describing
from vlm_nav.camera import Frame
from vlm_nav.processes import Supervisor

TIMEOUT, TOKENS_PER_TILE = 120, 64
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def llama_server(files: str) -> Iterator[Callable[[Frame, str], dict[str, Any]]]:
    model, _, projector = files.partition(",")
    if not (Path(model).is_file() and Path(projector).is_file()):
        raise InputError(f"--llama-cpp takes two files, as MODEL.gguf,MMPROJ.gguf, not {files!r}")
    if not which("llama-server"):
        raise SetupError("llama-server is missing; conda-forge's llama.cpp has it")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, threads = f"http://127.0.0.1:{port}", str(len(os.sched_getaffinity(0)))
    command = ["llama-server", "-m", model, "--mmproj", projector, "-t", threads, "-c", "2048"]

    def describe(frame: Frame, instruction: str) -> dict[str, Any]:
        picture = base64.b64encode(cv2.imencode(".bmp", frame.color[..., ::-1])[1]).decode()
        content = [
            {"type": "image_url", "image_url": {"url": f"data:image/bmp;base64,{picture}"}},
            {"type": "text", "text": describing(instruction)},
        ]
        options = {"max_tokens": TOKENS, "ignore_eos": True, "temperature": 0}
        body = json.dumps({"messages": [{"role": "user", "content": content}]} | options).encode()
        kind = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{address}/v1/chat/completions", body, kind)
        with _DIRECT.open(request, timeout=TIMEOUT) as response:
            timings = json.load(response)["timings"]
        # It adds an overview even to a single tile, and is not charged for that second copy.
        tiles = max(1, timings["prompt_n"] // TOKENS_PER_TILE)
        read, write = timings["prompt_ms"] / tiles / 1000, timings["predicted_ms"] / 1000
        return {"seconds": {"total": read + write, "read": read, "write": write}}

    with tempfile.TemporaryDirectory() as logs, Supervisor(Path(logs), os.environ) as supervisor:
        supervisor.start("llama-server", [*command, "--host", "127.0.0.1", "--port", str(port)])
        for _ in range(10 * TIMEOUT):
            supervisor.check()
            with suppress(OSError), _DIRECT.open(f"{address}/health", timeout=1):
                break
            time.sleep(0.1)
        yield describe
