import numpy as np
import pytest

import smelt

SOURCE = """
#include <metal_tensor>
using namespace metal;
kernel void flip(tensor<device float, dextents<int, 2>> in, tensor<device float, extents<int, 3, dynamic_extent>> out,
                 uint2 at [[thread_position_in_grid]]) {
  out[at.y, at.x] = in[at.x, at.y];
}
"""


@pytest.fixture(scope="module")
def flip():
    return smelt.compile(SOURCE, language_version="4.0").flip


def test_the_last_axis_is_the_first_dimension_and_rows_may_have_gaps(flip, rng):
    source = rng.random((7, 9), np.float32)
    out = np.full((6, 8), np.nan, np.float32)
    flip(source[1::2, 2:7], out[1:, 4:7], grid=(5, 3))
    expected = np.full(out.shape, np.nan, np.float32)
    expected[1:, 4:7] = source[1::2, 2:7].T
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((5, 3), np.float16), "holds float16, not float32"),
        (np.zeros(15, np.float32), "has 1 dimensions, not 2"),
        (np.zeros((5, 4), np.float32), "dimension 0 is 3, but axis 1 of the array gives 4"),
        (np.zeros((5, 6), np.float32)[:, ::2], "last axis has gaps"),
        (np.zeros((5, 3), np.float32)[::-1], "contiguous"),
        (np.zeros((0, 3), np.float32), "empty"),
    ],
)
def test_an_array_that_does_not_fit_is_named(flip, out, message):
    with pytest.raises((TypeError, ValueError), match=f"out.*{message}"):
        flip(np.zeros((3, 5), np.float32), out, grid=(5, 3))


def test_the_language_version_is_asked_for_and_checked():
    with pytest.raises(smelt.CompileError, match="language_version"):
        smelt.compile(SOURCE)
    with pytest.raises(ValueError, match="language_version four"):
        smelt.compile(SOURCE, language_version="four")
