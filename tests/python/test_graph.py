"""The graph executor, from Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import smelt
from smelt import graph

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4) - 6


@pytest.fixture(scope="module")
def model():
    g = graph.Graph()
    hidden = g.apply("Relu", g.apply("MatMul", g.placeholder("x", np.float32, ["batch", 4]), g.constant(WEIGHTS.T)))
    g.output("turned", g.apply("Transpose", hidden, perm=(1, 0)))
    g.output("whole", g.apply("Cast", hidden, to=np.int32))
    return g.compile()


def test_a_model_takes_any_batch_and_layout(model, rng):
    assert (model.inputs["x"].dtype, model.inputs["x"].shape) == ("float32", ["batch", 4])
    for x in rng.integers(-9, 9, (5, 4)).astype(np.float32), rng.integers(-9, 9, (4, 2)).astype(np.float32).T:
        outputs = model(x=x)
        assert_array_equal(outputs["turned"], (x @ WEIGHTS.T).clip(0).T, strict=True)
        assert_array_equal(outputs["whole"], (x @ WEIGHTS.T).clip(0).astype(np.int32), strict=True)


def test_outputs_stay_with_the_inputs(model):
    outputs = model({"x": smelt.array(np.ones((5, 4), np.float32))})
    assert isinstance(outputs["whole"], smelt.Array)
    assert outputs["whole"].numpy().tolist() == [[0, 0, 14]] * 5


def test_torch_tensors(model):
    torch = pytest.importorskip("torch")
    x = torch.ones(5, 4, device=model.device)
    whole = model(x=x)["whole"]
    assert (whole.device, whole.tolist()) == (x.device, [[0, 0, 14]] * 5)


def test_a_profile_names_the_kernels(model):
    times = model.profile(x=np.ones((5, 4), np.float32))
    assert any("MatMul" in time.operators for time in times)
    assert all(time.seconds >= 0 for time in times)


def test_an_onnx_file(tmp_path, rng):
    onnx = pytest.importorskip("onnx")
    header = '<ir_version: 8, opset_import: ["": 17]>'
    text = f"{header} g (float[n, 3] x) => (float[n, 3] y) {{ y = Softmax<axis = 1>(x) }}"
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    x = rng.standard_normal((2, 3), np.float32)
    y = graph.load_onnx(tmp_path / "model.onnx").compile()(x=x)["y"]
    assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_mistakes_are_named(model, tmp_path):
    for inputs, message in [
        ({}, "'x'"),
        ({"y": WEIGHTS}, "'y'"),
        ({"x": WEIGHTS.T}, "'x'"),
        ({"x": np.int8([1])}, "'x'"),
    ]:
        with pytest.raises(ValueError, match=message):
            model(inputs)
    with pytest.raises(TypeError, match=r"input 'x': .*float64"):
        model(x=np.ones((1, 4)))
    with pytest.raises(ValueError, match=r"absent\.onnx"):
        graph.load_onnx(tmp_path / "absent.onnx")
    g = graph.Graph()
    with pytest.raises(smelt.CompileError, match="Frobnicate"):
        g.apply("Frobnicate", g.constant(WEIGHTS))
    assert "Conv" in graph.operators()
