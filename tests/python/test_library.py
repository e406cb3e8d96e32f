"""Compiling, and the settings and tools around a call."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

import smelt

ROOT = Path(__file__).parents[2]


def python_examples(page):
    return re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_readme_example(run_python):
    result = run_python(python_examples("README.md")[0], bare=True)
    assert (result.stdout, result.stderr) == ("[1. 3. 5. 7.]\n", "")


@pytest.mark.parametrize("page", ["docs/python.md", "docs/tensors.md"])
def test_the_manuals_examples(run_python, tmp_path, page):
    result = run_python(f"import os; os.chdir({str(tmp_path)!r})\n" + "".join(python_examples(page)), bare=True)
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr


def test_a_library_lists_and_finds_its_kernels(library):
    assert {"saxpy", "twice_int8"} <= set(library) <= set(dir(library))
    assert library["saxpy"] is library.saxpy
    assert repr(library.saxpy) == "<kernel saxpy(device float* y, device const float* x, constant float& a)>"
    with pytest.raises(AttributeError, match="no kernel 'saxby'; it has saxpy, spin"):
        _ = library.saxby
    with pytest.raises(KeyError, match="no kernel 'a b'"):
        library["a b"]


def test_files_includes_and_macros(tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/far.h").write_text("#define FAR 100\n")
    (tmp_path / "near.h").write_text("#define NEAR 20\n")
    path = tmp_path / "naïve kernel.metal"
    path.write_text('#include "near.h"\n#include <far.h>\nkernel void f(device int* x) { *x = FAR + NEAR + A * B; }')
    x = np.zeros(1, np.int32)
    smelt.compile(path, include_dirs=[tmp_path / "far"], macros={"A": True, "B": np.True_}).f(x)
    assert x[0] == 121
    with pytest.raises(smelt.CompileError, match=r"naïve kernel\.metal:2:10: .*'far\.h' file not found"):
        smelt.compile(path)
    with pytest.raises(ValueError, match=r"pass pathlib\.Path"):
        smelt.compile(str(path))


def test_safe_math_respects_nan():
    source = "kernel void f(device float* x) { x[1] = x[0] - x[0]; }"
    x = np.float32([math.inf, 7])
    smelt.compile(source, math_mode="safe").f(x, grid=1)
    assert math.isnan(x[1])
    with pytest.raises(ValueError, match="math_mode is 'quick', but must be one of: safe, relaxed, fast"):
        smelt.compile(source, math_mode="quick")


def test_the_compilers_messages(tmp_path, capfd):
    with pytest.raises(smelt.CompileError, match="program_source:2:3: error: use of undeclared identifier 'y'"):
        smelt.compile("kernel void f() {\n  y = 1;\n}")
    (tmp_path / "latin1.metal").write_bytes(b"#error caf\xe9\n")
    with pytest.raises(smelt.CompileError, match="caf"):
        smelt.compile(tmp_path / "latin1.metal")
    with pytest.warns(smelt.KernelWarning, match="mind the gap"):
        smelt.compile("#warning mind the gap\n")
    assert capfd.readouterr().err == ""


def test_function_constants():
    kernel = smelt.compile("""
        constant int scale [[function_constant(0)]];
        constant float2 pair [[function_constant(1)]];
        kernel void f(device float* x) { *x = scale * pair.y; }""").f
    x = np.zeros(1, np.float32)
    kernel.specialize(scale=3).specialize(pair=(1, 2.5))(x)
    assert x[0] == 7.5
    with pytest.raises(ValueError, match="no value: 'scale'"):
        kernel.specialize(pair=(1, 2))(x)
    with pytest.raises(TypeError, match="no function constant 'size'"):
        kernel.specialize(size=1)


def test_settings_last_to_the_end_of_a_block():
    before = smelt.options()
    with smelt.configure(device="cpu", timeout=5, check="off"):
        assert (smelt.default_device(), smelt.options().timeout, smelt.options().check) == ("cpu", 5, "off")
    for bad in dict(check="some"), dict(timeout=-1), dict(device="mps"):
        with pytest.raises(ValueError, match="but must be"):
            smelt.configure(**bad)
    assert smelt.options() == before
    assert smelt.default_device() in smelt.devices()


def test_a_benchmark_launches_once_for_each_sample(library):
    y, x = np.zeros(1000, np.float32), np.ones(1000, np.float32)
    timing = library.saxpy.bench(y, x, 1, samples=5)
    assert set(y) == {3 + 5}
    assert (timing.device, len(timing.samples)) == (smelt.default_device(), 5)
    assert 0 < min(timing.samples) <= timing.median == sorted(timing.samples)[2]
    assert library.saxpy.bench(y, x, 1, samples=1, cold=True).interquartile_range == 0
    with pytest.raises(smelt.KernelFault):
        library.saxpy.bench(y, x, 1, grid=1 << 14)


def test_a_trace_shows_dispatches_and_only_the_copies_that_are_needed(library, tmp_path):
    x, y = np.ones(64, np.float32), smelt.zeros(64)
    with smelt.configure(trace=tmp_path / "trace.json"):
        library.saxpy(y, x, 1)
    library.twice_float32(x)
    trace = json.loads((tmp_path / "trace.json").read_text())
    events = trace["traceEvents"] if isinstance(trace, dict) else trace
    names = [event["name"] for event in events if event.get("cat") in ("dispatch", "transfer")]
    assert names == (["saxpy"] if y.device == "cpu" else ["host to device", "saxpy"])
