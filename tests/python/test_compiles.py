"""Which code a launch gets, and compiles that take long."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import smelt

START = "kernel void k(device uint* x, constant uint& n, uint i [[thread_position_in_grid]]) { uint a = x[i];"
SHORT = START + "for (uint j = 0; j < n; ++j) a = a * 3 + (a >> 5); x[i] = a; }"
LONG = START + "".join(f"if (a % 7 == {j % 7}) a = a * {j} + x[(i + {j}) % n];" for j in range(20_000)) + "x[i] = a; }"


def quick_compiles(path, rounds, **settings):
    """For each compile of a new library's launch, whether it made quick code."""
    x = np.arange(64, dtype=np.uint32)
    expected = x.copy()
    for _ in range(min(rounds, 100)):
        expected = expected * 3 + (expected >> 5)
    with smelt.configure(trace=path, **settings):
        smelt.compile(SHORT, device="cpu").k(x, rounds)
    assert rounds > 100 or np.array_equal(x, expected)
    details = [event.get("args", {}).get("detail", "") for event in json.loads(path.read_text())["traceEvents"]]
    return ["quick code" in detail for detail in details if "code for" in detail]


def test_only_a_short_launch_in_the_lazy_mode_gets_quick_code(tmp_path):
    assert quick_compiles(tmp_path / "a.json", 100, compile="lazy") == [True]
    assert quick_compiles(tmp_path / "b.json", 10_000_000, compile="lazy") == [False]
    assert quick_compiles(tmp_path / "c.json", 100, compile="eager") == [False]
    assert quick_compiles(tmp_path / "d.json", 100, compile="exact") == [False]


def test_timing_ends_the_lazy_mode():
    with smelt.configure(compile="lazy"):
        kernel = smelt.compile(SHORT).k
        kernel(np.zeros(4, np.uint32), 1)
        assert smelt.options().compile == "lazy"
        kernel.bench(np.zeros(4, np.uint32), 1, samples=1)
        assert smelt.options().compile == "eager"
    with pytest.raises(ValueError, match="lazy, eager, exact"):
        smelt.configure(compile="soon")


def test_ctrl_c_stops_a_compile(tmp_path):
    library = smelt.compile(LONG)
    with smelt.configure(cache_dir=tmp_path, compile="eager"):
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            library.k(np.zeros(4, np.uint32), 4)
    assert sum(entry.stat().st_size for entry in tmp_path.iterdir()) < 100_000  # so no stage came to its end


INTERRUPTED = """
import os, sys, threading, numpy, smelt
library = smelt.compile("kernel void k(device int* out) { *out = 1; }")
try:
    library.k(numpy.zeros(1, "i4"), grid=1)
except KeyboardInterrupt:
    if os.fork() == 0:  # a child must not wait for its parent's compile, whose stack its own threads reuse
        thread = threading.Thread()
        thread.start()
        thread.join()
        sys.exit()
    print("interrupted", os.wait()[1], flush=True)
"""


@pytest.mark.skipif("SMELT_MOCK_DRIVER" not in os.environ, reason="CTest says where the mock driver is")
@pytest.mark.parametrize("threads", ["1", "8"])  # with 8, the compile starts in the background
def test_ctrl_c_does_not_wait_for_the_driver(tmp_path, threads):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    environment = os.environ | {
        "LD_LIBRARY_PATH": os.environ["SMELT_MOCK_DRIVER"],
        "MOCK_LINKER_WAITS_FOR": str(pipe),
        "SMELT_CACHE_DIR": "",
        "SMELT_COMPILE": "lazy",
        "SMELT_DEVICE": "cuda",
        "SMELT_THREADS": threads,
    }
    with (
        subprocess.Popen([sys.executable, "-c", INTERRUPTED], env=environment, stdout=subprocess.PIPE) as child,
        open(pipe, "w"),  # the driver compiles for as long as this is open
    ):
        child.send_signal(signal.SIGINT)
        assert select.select([child.stdout], [], [], 60)[0]
        assert child.stdout.readline() == b"interrupted 0\n"
        assert child.poll() is None
    assert child.returncode == 0


def test_a_long_compile_says_so_on_a_terminal(tmp_path):
    (tmp_path / "long.metal").write_text(LONG)
    terminal, child_end = pty.openpty()
    program = "import numpy, smelt; smelt.compile(open('long.metal').read()).k(numpy.zeros(4, 'u4'), 4)"
    environment = os.environ | {"SMELT_CACHE_DIR": "", "SMELT_COMPILE": "eager"}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=environment, stderr=child_end) as child:
        os.close(child_end)
        with open(terminal) as screen:
            line = screen.readline()
            child.send_signal(signal.SIGINT)
            child.wait()
    assert line.startswith("smelt: still compiling after 2 s: ")
    assert child.returncode == -signal.SIGINT
