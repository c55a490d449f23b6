import numpy as np
import pytest

from mien.outputs.number_format import format_cells


@pytest.mark.parametrize("scale", [1e-4, 0.1, 1, 50, 1e4, 1e9])
def test_cells_equal_pythons_formatting(scale):
    rng, decimals = np.random.default_rng(0), np.arange(8) % 4
    values = rng.normal(0, scale, (200, 8))
    values[rng.random(values.shape) < 0.1] = np.nan
    values[0] = [0, 0.96, 9.999, 0.9996, 1, -0.0, 0.125, 10]
    expected = [
        "".join(f",{value:.{count}f}" for value, count in zip(row, decimals, strict=True)).replace("nan", "")
        for row in values
    ]
    assert format_cells(values, decimals) == expected
