"""PyTorch, CuPy, JAX, Triton and Numba: their arrays, their streams and their copies of LLVM."""

import importlib.util
import json

import numpy as np
import pytest

import smelt


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")


def transfers_in(path):
    trace = json.loads(path.read_text())
    return [
        event
        for event in (trace["traceEvents"] if isinstance(trace, dict) else trace)
        if event.get("cat") == "transfer"
    ]


def test_torch_tensors_are_not_copied(torch, library, tmp_path):
    for dtype in "float32", "bfloat16", "int64":
        whole = torch.arange(10, device=smelt.default_device()).to(getattr(torch, dtype))
        with smelt.configure(trace=tmp_path / "trace.json"):
            library[f"twice_{dtype}"](whole[3:7])
        assert whole.tolist() == [0, 1, 2, 6, 8, 10, 12, 7, 8, 9]
        assert transfers_in(tmp_path / "trace.json") == []


def test_torch_tensors_that_cannot_be_used_are_named(torch, library):
    ones = torch.ones(4, 4, device=smelt.default_device())
    with pytest.raises(ValueError, match="not contiguous"):
        library.twice_float32(ones.T)
    for bad in ones.double(), ones.cfloat(), ones.to("meta"), ones.to_sparse(), ones.to(torch.float8_e5m2):
        with pytest.raises(TypeError, match="parameter 'x'"):
            library.twice_float32(bad)


def test_metal_kernel_returns_tensors(torch):
    kernel = smelt.metal_kernel("add", ["x"], ["y"], "y[thread_position_in_grid.x] += x[thread_position_in_grid.x];")
    x = torch.randn(6, 5, device=smelt.default_device(), requires_grad=True).T
    (y,) = kernel(
        inputs=[x],
        output_shapes=[x.shape],
        output_dtypes=[x.dtype],
        grid=(30, 1, 1),
        threadgroup=(8, 1, 1),
        init_value=1,
    )
    assert y.device == x.device
    assert torch.equal(y, x + 1)


def test_the_sanitizer_takes_cuda_tensors(torch, gpu, library):
    x = torch.arange(4, dtype=torch.int32, device=gpu)
    with smelt.configure(check="all"):
        library.twice_int32(x)
    assert x.tolist() == [0, 2, 4, 6]


def test_calls_are_ordered_with_the_current_torch_stream(torch, gpu, library):
    ours = smelt.zeros(1000, "int32")
    theirs, shared = torch.zeros(1000, dtype=torch.int32, device=gpu), torch.from_dlpack(ours)
    library.twice_int32(theirs)  # loading a kernel waits for the whole GPU, and would hide a mistake
    for value, stream in enumerate([torch.cuda.default_stream(), torch.cuda.Stream()], start=1):
        for tensor, argument in (theirs, theirs), (shared, ours):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(100_000_000)
                tensor.fill_(value)
                library.twice_int32(argument)
                assert tensor.sum().item() == 2000 * value


def test_calls_are_ordered_with_the_current_cupy_stream(cupy, library, tmp_path):
    late_fill = cupy.RawKernel(
        """extern "C" __global__ void fill(int* x, int value) {
             for (long long start = clock64(); clock64() - start < 100000000;) {}
             x[threadIdx.x] = value;
           }""",
        "fill",
    )
    x = cupy.zeros(1000, cupy.int32)
    library.twice_int32(x)
    for value, stream in enumerate([cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)], start=1):
        with stream, smelt.configure(trace=tmp_path / "trace.json"):
            late_fill((1,), (1000,), (x, cupy.int32(value)))
            library.twice_int32(x)
            assert x.get().sum() == 2000 * value
        assert transfers_in(tmp_path / "trace.json") == []


def test_metal_kernel_returns_cupy_arrays(cupy):
    kernel = smelt.metal_kernel("copy", ["x"], ["y"], "y[thread_position_in_grid.x] = x[thread_position_in_grid.x];")
    x = cupy.asarray(np.arange(30, dtype=np.int16).reshape(5, 6)).T
    (y,) = kernel(inputs=[x], output_shapes=[x.shape], output_dtypes=[x.dtype], grid=(30, 1, 1), threadgroup=(8, 1, 1))
    assert isinstance(y, cupy.ndarray)
    assert y.tolist() == x.tolist()


def test_jax_arrays_are_read_and_never_written(library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    x, y = pytest.importorskip("jax").device_put(np.float32([1, 2])), np.float32([10, 10])
    library.saxpy(y, x, 2)
    assert y.tolist() == [12, 14]
    with pytest.raises(ValueError, match="read-only"):
        library.twice_float32(x)


# Each of these runs its library's compiler, or its device.
USES = {
    "smelt": """
import numpy, smelt
x = numpy.int32([20])
smelt.compile("kernel void f(device int* x) { *x += ROUND; }").f(x)
assert x[0] == 20 + ROUND
""",
    "torch": """
import torch
x = torch.ones(8, 8, device="cuda" if torch.cuda.is_available() else "cpu")
assert (x @ x).sum().item() == 512
""",
    "triton": """
import triton, triton.language as tl
from triton.backends.compiler import GPUTarget
@triton.jit
def store(x):
    tl.store(x + tl.arange(0, 32), ROUND)
source = triton.compiler.ASTSource(store, signature={"x": "*i32"})
assert "st.global" in triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ptx"]
""",
    "numba": """
import numba
assert numba.njit(lambda n: sum([i for i in range(n)]) + ROUND)(5) == 10 + ROUND
""",
}


@pytest.mark.parametrize("order", ["smelt torch triton numba", "numba triton torch smelt"])
def test_one_process_with_other_copies_of_llvm(order, run_python, tmp_path):
    for name in order.split():
        if not importlib.util.find_spec(name):
            pytest.skip(f"needs {name}")
    script = tmp_path / "script.py"  # Triton reads its kernels from their file
    script.write_text("".join(USES[name].replace("ROUND", number) for number in "12" for name in order.split()))
    run = f"import runpy; runpy.run_path({str(script)!r})"
    result = run_python(run, bare=True, SMELT_CACHE_DIR="", TRITON_CACHE_DIR=str(tmp_path))
    assert result.returncode == 0, result.stderr
