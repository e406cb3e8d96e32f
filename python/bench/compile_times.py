"""Times compiles from a cold cache as kernels grow tenfold, beside another build of Smelt if one is given.

usage: compile_times.py SMELT [OTHER_SMELT]

Times are the processor's, of all threads, so other work on the machine hardly changes them.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

Words = npt.NDArray[np.uint32]

THREADS = 64
SIZES = (150, 1500)
MOST_SECONDS = 120
INPUT: Words = np.random.default_rng(1).integers(0, 2**32, THREADS, dtype=np.uint32)
POSITIONS: Words = np.arange(THREADS, dtype=np.uint32)
ROUNDS = range(40)
FUNCTION = (
    "uint f(uint a, const device uint* in, uint n) {"
    + "".join(f"a = a * {2 * j + 3}u + (a >> {j % 13 + 1});" for j in ROUNDS)
    + "return a + in[a % n]; }\n"
)


def statement(a: Words, j: int) -> Words:
    return a * np.uint32(2 * j + 3) + INPUT[(POSITIONS + j) % THREADS]


def branch(a: Words, j: int) -> Words:
    return np.where(a % 7 == j % 7, statement(a, j), a)


def call(a: Words, j: int) -> Words:
    a = a + np.uint32(j)
    for step in ROUNDS:
        a = a * np.uint32(2 * step + 3) + (a >> np.uint32(step % 13 + 1))
    return a + INPUT[a % THREADS]


@dataclass(frozen=True)
class Kind:
    """What a kernel has many of: the j-th in MSL, and what it does to the threads' values."""

    name: str
    text: Callable[[int], str]
    step: Callable[[Words, int], Words]
    one_each: bool = False  # there are many kernels, and the first is run


def statement_text(j: int) -> str:
    return f"a = a * {2 * j + 3}u + in[(i + {j}) % n];\n"


KINDS = (
    Kind("statements", statement_text, statement),
    Kind("branches", lambda j: f"if (a % 7 == {j % 7}) {statement_text(j)}", branch),
    Kind("calls", lambda j: f"a = f(a + {j}, in, n);\n", call),
    Kind("kernels", statement_text, statement, one_each=True),
)


def source_of(kind: Kind, count: int) -> str:
    pieces = [kind.text(j) for j in range(count)]
    bodies = pieces if kind.one_each else ["".join(pieces)]
    parameters = "const device uint* in, device uint* out, constant uint& n, uint i [[thread_position_in_grid]]"
    kernels = [
        f"kernel void k{j}({parameters}) {{ uint a = in[i];\n{body}out[i] = a; }}\n" for j, body in enumerate(bodies)
    ]
    return FUNCTION + "".join(kernels)


def expected_of(kind: Kind, count: int) -> Words:
    values = INPUT
    for j in range(1 if kind.one_each else count):
        values = kind.step(values, j)
    return values


def measure(command: list[str]) -> tuple[float, int] | None:
    """Seconds and megabytes, or nothing if it took too long."""
    process = subprocess.Popen(
        command,
        env=os.environ | {"SMELT_CACHE_DIR": "", "SMELT_DEVICE": "cpu"},
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    seconds = usage.ru_utime + usage.ru_stime
    if seconds >= MOST_SECONDS - 1:
        return None
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return seconds, usage.ru_maxrss // 1024


def cell(smelt: str, kind: Kind, count: int, goal: str) -> str:
    Path("a.metal").write_text(source_of(kind, count))
    if goal == "first result":
        arguments = (
            f"run --grid {THREADS} --arg in=in.npy --arg out=zeros:u32:{THREADS} --arg n={THREADS} --save out=out.npy"
        )
    else:
        arguments = f"compile --emit asm --group {THREADS} --target {goal}"
    measured = measure([smelt, *arguments.split(), "a.metal", "-k", "k0"])
    if measured is None:
        return f"over {MOST_SECONDS} s"
    if goal == "first result" and not np.array_equal(np.load("out.npy"), expected_of(kind, count)):
        sys.exit(f"{smelt} gives a wrong result for {count} {kind.name}")
    return f"{measured[0]:.2f} s, {measured[1]} MB"


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    builds = [str(Path(path).resolve()) for path in sys.argv[1:]]
    headings = [f"{name}{size}" for name in ("", "Other, ")[: len(builds)] for size in SIZES]
    print("| Many | To | " + " | ".join(headings) + " |\n" + "|---" * (2 + len(headings)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        np.save("in.npy", INPUT)
        for kind in KINDS:
            for goal in ("first result", "cpu", "cuda"):
                cells = [cell(smelt, kind, size, goal) for smelt in builds for size in SIZES]
                print(f"| {kind.name} | {goal} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
