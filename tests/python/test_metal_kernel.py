"""Kernel bodies in MLX's form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import smelt


def run(kernel, inputs, shape, dtype, threads, **more):
    return kernel(
        inputs=inputs,
        output_shapes=[shape],
        output_dtypes=[dtype],
        grid=(threads, 1, 1),
        threadgroup=(64, 1, 1),
        **more,
    )[0]


def test_templates_scalars_and_a_header(rng, capsys):
    kernel = smelt.metal_kernel(
        name="exp",
        input_names=["x", "shift", "table"],
        output_names=["out"],
        header="template <class T> T square(T x) { return x * x; }",
        source="""
            uint i = thread_position_in_grid.x;
            const constant int32_t* small = table;
            out[i] = (SQUARED ? square<T>(x[i]) : x[i]) * N + shift + small[1];  // no newline follows""",
    )
    for dtype, squared in (np.float16, True), (np.float32, False):
        x = rng.integers(-5, 5, (4, 25)).astype(dtype)
        template = [("T", dtype), ("N", 3), ("SQUARED", squared)]
        out = run(kernel, [x, 0.5, np.int32([0, 10])], x.shape, x.dtype, x.size, template=template, verbose=True)
        assert_array_equal(out, (x * x if squared else x) * 3 + 10.5, strict=True)
    assert "const device half* x" in capsys.readouterr().out


@pytest.mark.parametrize("ensure_row_contiguous", [False, True])
def test_strided_inputs(rng, ensure_row_contiguous):
    kernel = smelt.metal_kernel(
        "gather",
        ["x"],
        ["out", "stride"],
        """uint i = thread_position_in_grid.x;
           out[i] = x[elem_to_loc(i, x_shape, x_strides, x_ndim)];
           if (i == 0) *stride = x_strides[x_ndim - 1];""",
        ensure_row_contiguous=ensure_row_contiguous,
    )
    base = rng.standard_normal((4, 5, 6)).astype(np.float32)
    for x, kept in (
        (base, 1),
        (base.T, 30),
        (base[1:, :, ::2], 2),
        (base[::-1], 1),
        (np.broadcast_to(base[0, 0, 0], 9), 0),
    ):
        out, stride = kernel(
            inputs=[x],
            output_shapes=[x.shape, ()],
            output_dtypes=["float32", np.int64],
            grid=(x.size, 1, 1),
            threadgroup=(32, 1, 1),
        )
        assert_array_equal(out, x)
        assert stride == (1 if ensure_row_contiguous else kept)


def test_atomic_outputs_start_at_the_initial_value_and_stay_with_their_inputs(rng):
    body = "atomic_fetch_add_explicit(&bins[x[thread_position_in_grid.x]], 1, memory_order_relaxed);"
    kernel = smelt.metal_kernel("histogram", ["x"], ["bins"], body, atomic_outputs=True)
    x = rng.integers(0, 10, 999).astype(np.uint8)
    bins = run(kernel, [smelt.array(x)], (10,), np.int32, x.size, init_value=5)
    assert isinstance(bins, smelt.Array)
    assert_array_equal(bins.numpy(), np.bincount(x) + 5)


def test_the_helpers_that_bodies_expect():
    kernel = smelt.metal_kernel(
        "helpers",
        ["x"],
        ["out"],
        """for (int i = 0; i < 8; ++i) out[i] = log1p(x[i]);
           out[8] = Limits<float16_t>::min;
           out[9] = Limits<float16_t>::finite_min;
           out[10] = Limits<bfloat16_t>::max;
           out[11] = Limits<int8_t>::min;
           out[12] = ceildiv(threads_per_threadgroup.x + 8, 4);""",
    )
    x = np.float32([1e-20, -1e-6, 0.01, 0.24, -0.24, 0.3, 1e30, np.inf])
    assert_allclose(run(kernel, [x], (13,), np.float32, 1), [*np.log1p(x), -np.inf, -65504, np.inf, -128, 3], rtol=1e-6)


def test_mistakes():
    kernel = smelt.metal_kernel("wrong", ["x"], ["out"], "out[0] = x[0];\nout[1] = y;")
    with pytest.raises(smelt.CompileError, match=r"^source:2:10: error: use of undeclared identifier 'y'"):
        run(kernel, [np.float32([1])], (2,), np.float32, 1)
    with pytest.raises(TypeError, match=r"input 'x': .*float64"):
        run(kernel, [np.zeros(1)], (2,), np.float32, 1)
    with pytest.raises(ValueError, match="inputs has 0 items, but the kernel has 1: x"):
        run(kernel, [], (2,), np.float32, 1)
    for name, inputs in ('a")]]', []), ("a", ["x) {"]):
        with pytest.raises(ValueError, match="not an identifier"):
            smelt.metal_kernel(name, inputs, ["out"], "")
