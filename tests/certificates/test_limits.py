import numpy as np
import pytest

import momentbounds as mb


def test_too_many_columns_are_refused_before_the_rows_are_read(monkeypatch):
    monkeypatch.delattr("momentbounds.certificates.entry.read_both")
    wide = np.zeros((50, 5000))
    with pytest.raises(mb.InputError, match="25,000 moments or more"):
        mb.certify(wide, wide, np.zeros(50))
