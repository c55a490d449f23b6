import pytest

from mien.core.errors import MienError
from mien.updates import update_validation
from support import TIMEOUT
from support.updates import create_expensive_bundle, get_packed_bundle


@pytest.mark.parametrize(
    ("matrix_size", "product_count", "reason"), [(8000, 0, "MiB of memory"), (800, 6, "times the built-in")]
)
def test_bundle_over_budget_is_refused(monkeypatch, matrix_size, product_count, reason):
    monkeypatch.setattr(update_validation, "VALIDATION_TIMEOUT", 4 * TIMEOUT)
    with pytest.raises(MienError, match=reason):
        update_validation.validate_bundle(create_expensive_bundle(matrix_size, product_count).to_bytes())


def test_hanging_validation_times_out(monkeypatch):
    monkeypatch.setattr(update_validation, "VALIDATION_TIMEOUT", 0.01)
    with pytest.raises(MienError, match="did not finish"):
        update_validation.validate_bundle(get_packed_bundle().to_bytes())
