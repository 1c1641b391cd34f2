"""`mb.cmd` as a PyTorch loss adapts a tiny CNN to images on a brighter background."""

import pytest

import momentbounds as mb

torch = pytest.importorskip("torch")
nn = torch.nn


def bars(background):
    """Noisy 6 x 6 images, with a horizontal bar in class 0 and none in class 1."""
    labels = torch.arange(96) % 2
    images = background + 0.1 * torch.randn(96, 1, 6, 6)
    images[labels == 0, 0, torch.randint(1, 5, (48,))] += 1
    return images, labels


def accuracies(strength, **options):
    """On fresh source and target images, after training without target labels."""
    torch.manual_seed(0)
    (source, labels), (target, _) = bars(0), bars(1)
    features = nn.Sequential(nn.Conv2d(1, 6, 3), nn.MaxPool2d(4), nn.Flatten(), nn.Tanh())
    head = nn.Linear(6, 2)
    network = nn.Sequential(features, head)
    for _ in range(80):
        hidden = features(source)
        loss = nn.functional.cross_entropy(head(hidden), labels)
        if strength:
            loss = loss + strength * mb.cmd(hidden, features(target), support=(-1, 1), **options)
        network.zero_grad()
        loss.backward()
        with torch.no_grad():  # by hand, as torch.optim is slow to load
            for weight in network.parameters():
                weight -= 0.2 * weight.grad
    return [(network(x).argmax(dim=1) == y).float().mean().item() for x, y in (bars(0), bars(1))]


def test_the_plain_network_fails_on_the_target():
    on_source, on_target = accuracies(strength=0)
    assert on_source > 0.95
    assert on_target < 0.65


@pytest.mark.parametrize("cross_variances", [False, True])
def test_cmd_adapts_it(cross_variances):
    on_source, on_target = accuracies(strength=1, cross_variances=cross_variances)
    assert on_source > 0.95
    assert on_target > 0.9
