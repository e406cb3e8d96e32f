"""tinygrad programs on Smelt, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import smelt

tinygrad = pytest.importorskip("tinygrad")
device_module = pytest.importorskip("smelt.tinygrad")
Tensor = tinygrad.Tensor


@pytest.fixture(autouse=True)
def sources(monkeypatch):
    """Those of the kernels that the test has tinygrad write."""
    seen = []

    def record(source, **options):
        seen.append(source)
        return smelt.compile(source, **options)

    monkeypatch.setattr(device_module, "compile", record)
    with tinygrad.Context(DEV="METAL", PARALLEL=0, CACHELEVEL=0):
        yield seen


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_matmul_uses_simd_group_matrices(rng, sources, dtype):
    a, b = rng.integers(-4, 5, (32, 48)).astype(dtype), rng.integers(-4, 5, (48, 16)).astype(dtype)
    assert_array_equal((Tensor(a) @ Tensor(b)).numpy(), a @ b, strict=True)
    assert any("simdgroup_multiply_accumulate" in source for source in sources)


def test_special_values_survive():
    x = np.float32([0, -1, np.inf, np.nan, 1e-3, 50])
    with np.errstate(all="ignore"):
        assert_allclose((Tensor(x).log() + Tensor(x).sin()).numpy(), np.log(x) + np.sin(x), rtol=1e-5)


def test_softmax(normal):
    x = normal(7, 256)
    assert_allclose(Tensor(x).softmax().numpy(), np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_a_convolution_and_its_gradient(normal):
    image, weights = normal(2, 3, 9, 9), normal(4, 3, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(2, 3))
    expected = np.einsum("ncyxij,ocij->noyx", windows, weights)
    filters = Tensor(weights)
    result = Tensor(image).conv2d(filters).relu()
    (gradient,) = result.sum().gradient(filters)
    assert_allclose(result.numpy(), expected.clip(0), atol=1e-4)
    assert_allclose(gradient.numpy(), np.einsum("ncyxij,noyx->ocij", windows, expected > 0), atol=1e-4)


def test_integers_and_indexing(rng):
    x, index = rng.integers(-(2**40), 2**40, 33), rng.integers(0, 33, 10).astype(np.int32)
    assert_array_equal((Tensor(x) // 7).cumsum()[Tensor(index)].numpy(), (x // 7).cumsum()[index])


def test_the_jit_with_a_variable(normal):
    data = normal(10)
    x = Tensor(data).realize()
    total = tinygrad.TinyJit(lambda x, count: x[:count].sum().realize())
    for count in range(1, 6):
        result = total(x, tinygrad.Variable("count", 1, 10).bind(count))
        assert_allclose(result.item(), data[:count].sum(), atol=1e-5)


def test_a_fault_reaches_the_program():
    device = tinygrad.Device["METAL"]
    kernel = smelt.compile("kernel void f(device int* x) { x[4] = 1; }").f
    device.queue.launch(kernel, 1, 1, device.allocator.alloc(16))
    with pytest.raises(smelt.KernelFault, match="offset 16"):
        device.synchronize()


def test_a_constant_parameter_sees_what_an_unfinished_launch_writes():
    device = tinygrad.Device["METAL"]
    library = smelt.compile("""
        kernel void slow(device volatile int* x) { for (int i = 1; i <= 2000000; ++i) x[0] = i; }
        kernel void take(constant int* x, device int* y) { y[0] = x[0]; }""")
    x, y = smelt.zeros(1, "int32"), smelt.zeros(1, "int32")
    for _ in range(2):  # the second time, nothing waits for a compile
        smelt._core.copy(x, bytes(4))
        device.queue.launch(library.slow, 1, 1, x)
        device.queue.launch(library.take, 1, 1, x, y)
        device.synchronize()
        assert y.numpy()[0] == 2000000


def test_the_import_makes_it_the_default_in_worker_processes_too(run_python):
    script = """
        import smelt.tinygrad
        from tinygrad import Device, Tensor
        x = Tensor([1, 2, 3])
        print(Device.DEFAULT, ((x + 1).contiguous() * x).contiguous().sum().item())"""
    result = run_python(script, bare=True, PARALLEL="1", DEV="", CACHELEVEL="0")
    assert result.stdout == "METAL 20\n", result.stderr
