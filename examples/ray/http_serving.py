"""Serves the digit classifier over HTTP with Ray Serve. Each replica batches its requests in an ingot.Host.

curl 127.0.0.1:8000 --json '{"pixels": [64 numbers from 0 to 1], "timeout": 0.1}'
"""

import asyncio
import signal
from contextlib import suppress
from pathlib import Path

import ingot
import numpy as np
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse

from local_cluster import LOOPBACK, WORKERS, local_cluster

DIGITS = Path(__file__).parents[1] / "digits"
PORT = 8000
CAPACITY = 64


class Reader:
    def __init__(self, model: ingot.Model) -> None:
        self.host = ingot.Host(threads=1, capacity=CAPACITY)
        self.host.add("digits", model, ingot.Batching(rows=16, wait=0.002))

    async def __call__(self, request: Request) -> JSONResponse:
        try:
            body = await request.json()
            pixels = np.array(body["pixels"], np.float32).reshape(1, 1, 8, 8)
            future = self.host.submit("digits", {"pixels": pixels}, timeout=float(body.get("timeout", 10)))
            # If the client hangs up, Serve cancels this task, and that cancels the request.
            (probabilities,) = (await asyncio.wrap_future(future))["probabilities"]
            return JSONResponse(
                {"digit": int(probabilities.argmax()), "probability": float(probabilities.max())}
            )
        except ingot.QueueFullError as error:
            return JSONResponse({"error": str(error)}, 503)
        except ingot.DeadlineError as error:
            return JSONResponse({"error": str(error)}, 504)
        except (KeyError, TypeError, ValueError, ingot.Error) as error:
            return JSONResponse({"error": f'the body is JSON, with 64 "pixels" ({error})'}, 400)


def start(model: ingot.Model, port: int) -> None:
    """Serve lets more requests through than a host takes, so that it is the host that refuses."""
    serve.start(proxy_location="HeadOnly", http_options={"host": LOOPBACK, "port": port})
    deployment = serve.deployment(Reader, num_replicas=WORKERS, max_ongoing_requests=2 * CAPACITY)
    serve.run(deployment.bind(model))


def main() -> None:
    model = ingot.compile(DIGITS / "digits.onnx", threads=1)
    with local_cluster(), suppress(KeyboardInterrupt):
        start(model, PORT)
        print(f"Serving at http://{LOOPBACK}:{PORT}; Ctrl-C ends it.", flush=True)
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
