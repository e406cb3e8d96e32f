"""Multiplies two matrices with an installed Smelt. Takes the path of examples/matmul.metal."""

import sys
from pathlib import Path

import numpy as np

import smelt

n = 256
a, b = np.random.default_rng(0).standard_normal((2, n, n), np.float32)
c = np.full((n, n), np.nan, np.float32)
smelt.compile(Path(sys.argv[1])).matmul(a, b, c, n, grid=(n, n), group=(16, 16))
np.testing.assert_allclose(c, a.astype(np.float64) @ b, atol=1e-3)
print(f"The matmul is right on {smelt.default_device()}, with {Path(smelt.__file__).parent}")
