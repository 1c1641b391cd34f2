from functools import partial

import numpy as np
import pytest

import momentbounds as mb

torch = pytest.importorskip("torch")

RNG = np.random.default_rng(0)
X, Y = torch.tensor(RNG.random((7, 3))), torch.tensor(RNG.beta(2, 5, (5, 3)))
OPTIONS = [
    {},
    {"cross_variances": True, "m": 3, "weights": [1, 2, 0.5], "support": (-1.0, 1.0)},
    {"cross_moments": True, "support": [(0, 1), (0, 2), (-1, 2)]},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_value_and_gradient(options):
    loss = partial(mb.cmd, **options)
    x, y = X.clone().requires_grad_(), Y.clone().requires_grad_()
    assert loss(x, y).item() == pytest.approx(loss(X.numpy(), Y.numpy()), rel=1e-12)
    assert torch.autograd.gradcheck(loss, (x, y))
    zero = loss(x, X)
    assert zero == 0
    assert not torch.autograd.grad(zero, x)[0].any()
    assert loss(X.to("meta"), Y.to("meta")).device.type == "meta"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_type_is_kept_and_an_offset_costs_no_digits(dtype):
    eps = torch.finfo(dtype).eps
    x, y = ((rows + 0.01 / eps).to(dtype).requires_grad_() for rows in (X, Y))
    terms = mb.cmd_terms(x, y)
    assert terms.dtype == mb.cmd(x, y).dtype == dtype
    exact = mb.cmd_terms(*(rows.detach().double().numpy() for rows in (x, y)))
    assert terms.tolist() == pytest.approx(exact, rel=4 * eps)
    assert torch.autograd.grad(terms.sum(), x)[0].isfinite().all()


@pytest.mark.filterwarnings("ignore:Dynamo detected a call")
def test_compiles_as_one_graph():
    def loss(x, y):
        return mb.cmd(x, y) + mb.cmd(x, y, **OPTIONS[1]) + mb.cmd(x, y, **OPTIONS[2])

    compiled = torch.compile(loss, backend="eager", fullgraph=True)
    assert compiled(X, Y).item() == pytest.approx(loss(X, Y).item())


def test_constants_give_zero_and_nan_is_not_hidden():
    assert mb.cmd(torch.full((1001,), 0.7), torch.full((7,), 0.7)) == 0
    assert mb.cmd(torch.tensor([0.2, torch.nan]), torch.ones(2)).isnan()


@pytest.mark.parametrize(
    ("y", "message"),
    [(Y[:0], "shape"), (Y[:, :1], "3 columns"), (Y.long(), "floating"), (Y.numpy(), "only one")],
)
def test_bad_input_is_named(y, message):
    with pytest.raises(mb.InputError, match=message):
        mb.cmd(X, y)
