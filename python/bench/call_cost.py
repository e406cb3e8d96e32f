"""Times a tiny launch and the wait for it, from Python and from C++. Takes the path of the library of peer.cpp."""

import contextlib
import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import smelt

SOURCE = """
kernel void step(device float* y, const device float* x, constant float& amount, uint i [[thread_position_in_grid]]) {
  y[i] += x[i] + amount;
}"""
ELEMENTS = 32
CALLS = 200
ROUNDS = 51


def array_makers(device: str) -> dict[str, Callable[[], Any]]:
    """For each library that is installed."""
    makers: dict[str, Callable[[], Any]] = {
        "smelt.Array": lambda: smelt.zeros(ELEMENTS),
        "NumPy" if device == "cpu" else "NumPy, with copies": lambda: np.zeros(ELEMENTS, np.float32),
    }
    with contextlib.suppress(ImportError):
        import torch

        makers["PyTorch"] = lambda: torch.zeros(ELEMENTS, device=device)
    if device != "cpu":
        with contextlib.suppress(ImportError):
            import cupy

            makers["CuPy"] = lambda: cupy.zeros(ELEMENTS, cupy.float32)
    return makers


def main() -> None:
    peer = ctypes.CDLL(sys.argv[1]).timeCalls
    peer.restype = ctypes.c_double
    library = smelt.compile(SOURCE)
    device = smelt.default_device()
    arrays = {name: (make(), make()) for name, make in array_makers(device).items()}

    def time_calls(y: object, x: object) -> float:
        start = time.perf_counter()
        for _ in range(CALLS):
            library.step(y, x, 1.0, grid=ELEMENTS, group=ELEMENTS)
        return time.perf_counter() - start

    # The rounds take turns, so that a change in the machine's load falls on all alike.
    seconds: dict[str, list[float]] = {name: [] for name in ["C++", *arrays]}
    for _ in range(ROUNDS):
        seconds["C++"].append(peer(SOURCE.encode(), ELEMENTS, CALLS))
        for name, (y, x) in arrays.items():
            seconds[name].append(time_calls(y, x))
    if min(seconds["C++"]) < 0 or any(set(smelt.array(y).numpy()) != {CALLS * ROUNDS} for y, _ in arrays.values()):
        sys.exit("A result is wrong, so no time is given.")

    print(f"{device} ({smelt.devices()[device]}): microseconds a call, the median of {ROUNDS} rounds of {CALLS}")
    base = statistics.median(seconds["C++"]) / CALLS * 1e6
    for name, rounds in seconds.items():
        cost = statistics.median(rounds) / CALLS * 1e6
        print(f"{name:20}{cost:7.1f}{cost - base:+7.1f}")


if __name__ == "__main__":
    main()
