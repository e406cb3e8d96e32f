"""Times the plainest matrix product on the CPU, beside NumPy's BLAS.

usage: matmul.py [SIZE...]
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

import smelt

Matrix = npt.NDArray[np.float32]

SIZES = (512, 1000, 2048)
GROUP = 32
ROUNDS = 21
SOURCE = """
kernel void matmul(device const float* a, device const float* b, device float* c, constant uint& n,
                   uint2 p [[thread_position_in_grid]]) {
  if (p.x >= n || p.y >= n) return;
  float sum = 0;
  for (uint k = 0; k < n; ++k) sum += a[p.y * n + k] * b[k * n + p.x];
  c[p.y * n + p.x] = sum;
}"""


def random_matrix(size: int, seed: int) -> Matrix:
    """It starts at a cache line, as a Metal buffer does."""
    room = np.random.default_rng(seed).random(size * size + 16, dtype=np.float32)
    first = -room.ctypes.data % 64 // 4
    return room[first : first + size * size].reshape(size, size)


def median_seconds(work: Callable[[], object]) -> float:
    time.sleep(0.5)  # the other's threads spin for a while
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def row(size: int) -> str:
    kernel = smelt.compile(SOURCE, device="cpu").matmul
    a, b, ours, theirs = (random_matrix(size, seed) for seed in range(4))
    side = -(-size // GROUP) * GROUP
    own = median_seconds(lambda: kernel(a, b, ours, size, grid=(side, side), group=(GROUP, GROUP)))
    peer = median_seconds(lambda: np.matmul(a, b, out=theirs))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    work = 2 * size**3 / 1e9
    return f"| {size} | {work / own:.0f} | {work / peer:.0f} | {peer / own:.2f}x |"


def main() -> None:
    smelt.configure(compile="exact")
    print("| Size | Smelt, GFLOP/s | BLAS | Speed |\n|---|---|---|---|")
    for size in map(int, sys.argv[1:] or map(str, SIZES)):
        print(row(size), flush=True)


if __name__ == "__main__":
    main()
