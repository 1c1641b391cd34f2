import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure

import momentbounds as mb


@pytest.mark.parametrize("name", ["relations"])
def test_draws_on_given_axes_and_leaves_the_settings_alone(name):
    ax, before = Figure().add_subplot(), dict(rcParams)
    assert mb.figure(name, ax=ax) is ax
    assert ax.has_data()
    assert ax.figure.axes == [ax]
    assert dict(rcParams) == before


def test_refuses_what_is_not_one_axes():
    with pytest.raises(mb.InputError, match="not a Figure"):
        mb.figure("relations", ax=Figure())
