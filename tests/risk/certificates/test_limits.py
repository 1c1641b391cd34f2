import numpy as np
import pytest

import momentbounds as mb


def test_too_many_columns_are_refused_before_the_rows_are_read(monkeypatch):
    monkeypatch.delattr("momentbounds.risk.certificates.reading._read_both")
    wide = np.zeros((50, 5000))
    with pytest.raises(mb.InputError, match="25,000 moments or more"):
        mb.certify(wide, wide, np.zeros(50))


def test_the_uniform_reference_has_a_limit_too(monkeypatch):
    monkeypatch.delattr("momentbounds.risk.certificates.reading._read_both")
    wide = np.zeros((50, 5000))
    with pytest.raises(mb.InputError, match="at most 500 columns, not 5,000"):
        mb.certify(wide, wide, np.zeros(50), reference="uniform", support=(0, 1))
