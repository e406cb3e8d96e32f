"""smelt.Array."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import smelt


def test_an_array_stays_on_the_device_between_calls(library, rng):
    data = rng.integers(-99, 99, (5, 7)).astype(np.float32)
    x, y = smelt.array(data.T), smelt.zeros((7, 5))
    for _ in range(3):
        library.saxpy(y, x, 2)
    assert (y.shape, y.dtype, y.nbytes, y.device) == ((7, 5), "float32", 140, smelt.default_device())
    assert_array_equal(y.numpy(), 6 * data.T, strict=True)
    assert_array_equal(np.asarray(x), data.T, strict=True)


@pytest.mark.parametrize("data", [np.bool_([[1, 0]]), np.int16(3), np.zeros((0, 3), np.uint64), np.float16([1, 2])])
def test_round_trip(data):
    assert_array_equal(smelt.array(smelt.array(data)).numpy(), data, strict=True)


def test_others_borrow_an_array_on_the_cpu_and_keep_it_alive(library):
    x = smelt.array(np.int32([1, 2, 3]), device="cpu")
    by_dlpack, by_buffer = np.from_dlpack(x), memoryview(x)
    library.twice_int32(x)
    del x
    others = [smelt.zeros(3, np.int32, device="cpu") for _ in range(9)]
    assert by_dlpack.tolist() == by_buffer.tolist() == [2, 4, 6]
    assert len(others) == 9


def test_dlpack_copies_when_asked(library):
    x = smelt.array(np.int32([1, 2, 3]))
    copied = np.from_dlpack(x, device="cpu", copy=True)
    library.twice_int32(x)
    assert copied.tolist() == [1, 2, 3]
    copied[0] = 9
    assert x.numpy().tolist() == [2, 4, 6]


def test_a_kernel_on_the_cpu_takes_arrays_of_a_gpu(library, gpu):
    x = smelt.array(np.int32([1, 2, 3]), device=gpu)
    with smelt.configure(device="cpu"):
        library.twice_int32(x)
    assert x.numpy().tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: smelt.zeros(3, np.float64), TypeError, "no type for"),
        (lambda: smelt.zeros((2, -1)), ValueError, r"the shape is \(2, -1\)"),
        (lambda: smelt.zeros([1] * 65), ValueError, "the limit is 64"),
        (lambda: smelt.zeros(2**50), MemoryError, "4503599627370496 bytes"),
        (lambda: smelt.zeros((2**40, 2**40)), MemoryError, r"2\^64"),
        (lambda: smelt.zeros(1, device="cuda:99"), smelt.DeviceError, "no device 'cuda:99'"),
        (lambda: smelt.array([1, 2]), TypeError, "expected an array, not list"),
    ],
)
def test_refusals(make, error, message):
    with pytest.raises(error, match=message):
        make()
