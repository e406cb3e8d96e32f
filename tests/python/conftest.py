import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import smelt

pytest_plugins = ["pytester"]

SOURCE = """
#include <metal_stdlib>
using namespace metal;

kernel void saxpy(device float* y, const device float* x, constant float& a, uint i [[thread_position_in_grid]]) {
  y[i] += a * x[i];
}

// Ends only if the flag is set, which no test does.
kernel void spin(device atomic_uint* words) {
  while (atomic_load_explicit(words, memory_order_relaxed) == 0)
    atomic_store_explicit(words + 1, 1, memory_order_relaxed);
}

template <class T> kernel void twice(device T* x, uint i [[thread_position_in_grid]]) { x[i] = x[i] + x[i]; }
#define TWICE(T, name) template [[host_name("twice_" #name)]] kernel void twice<T>(device T*, uint);
TWICE(char, int8) TWICE(uchar, uint8) TWICE(short, int16) TWICE(ushort, uint16) TWICE(int, int32) TWICE(uint, uint32)
TWICE(long, int64) TWICE(ulong, uint64) TWICE(half, float16) TWICE(bfloat, bfloat16) TWICE(float, float32)
"""


def pytest_sessionstart(session):
    try:
        smelt.default_device()
    except smelt.DeviceError as error:
        pytest.exit(str(error), returncode=1)


@pytest.fixture(scope="session")
def library():
    return smelt.compile(SOURCE)


@pytest.fixture
def rng():
    return np.random.default_rng(8)


@pytest.fixture
def gpu():
    if smelt.default_device() == "cpu":
        pytest.skip("needs a GPU")
    return smelt.default_device()


@pytest.fixture
def run_python():
    """Runs a script in a new process, with `np`, `smelt` and `library` defined unless it is `bare`."""

    def run(script, bare=False, **environment):
        start = "" if bare else f"import numpy as np, smelt\nlibrary = smelt.compile({SOURCE!r})\n"
        command = [sys.executable, "-c", start + textwrap.dedent(script)]
        return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=200)

    return run
