"""Time DIPALS against Algorithm 5.2 written plainly, with d x d eigendecompositions."""

import time

import numpy as np
from reproduction import print_table
from threadpoolctl import threadpool_limits

from momentbounds.adapt import DIPALS


def spectra(rng, rows, columns, *, interference=0.0):
    """Mixtures of six peaks, labelled by the first one's height. A seventh peak may overlap it."""
    grid = np.linspace(0, 1, columns)
    centres = np.array([0.3, 0.1, 0.45, 0.6, 0.75, 0.9, 0.34])
    peaks = np.exp(-(((grid - centres[:, None]) / 0.06) ** 2))
    heights = rng.normal(3, 1, (rows, 7)) * [1, 1, 1, 1, 1, 1, interference]
    return heights @ peaks + rng.normal(0, 0.02, (rows, columns)), heights[:, 0]


def direct_coefficients(source, y, target, components, gamma):
    """The thesis's steps one by one. `gamma` is "heuristic", a number or one per component."""
    S, T, y = source - source.mean(axis=0), target - target.mean(axis=0), y - y.mean()
    W, P, c = [], [], []
    for given in np.broadcast_to(gamma, components):
        values, K = np.linalg.eigh(S.T @ S / (len(S) - 1) - T.T @ T / (len(T) - 1))
        labels, weight = y, given
        if isinstance(given, str):
            labels = y * np.linalg.norm(S) / np.linalg.norm(y)
            w0 = S.T @ y / np.linalg.norm(S.T @ y)
            weight = np.sum((S - np.outer(labels, w0)) ** 2) / (np.abs(values) @ (K.T @ w0) ** 2)
        w = K @ (K.T @ (S.T @ labels) / (1 + weight * np.abs(values) / (labels @ labels)))
        w /= np.linalg.norm(w)
        t, u = S @ w, T @ w
        W.append(w)
        P.append(S.T @ t / (t @ t))
        c.append(t @ y / (t @ t))
        S, T, y = S - np.outer(t, P[-1]), T - np.outer(u, T.T @ u / (u @ u)), y - c[-1] * t
    return np.transpose(W) @ np.linalg.solve(np.array(P) @ np.transpose(W), c)


def main():
    rng = np.random.default_rng(0)
    (source, y), (target, _) = spectra(rng, 155, 650), spectra(rng, 155, 650, interference=1)
    stacked = np.vstack([source, target]), np.append(y, np.full(155, -1)), np.repeat([0, -1], 155)
    routes = (
        lambda: direct_coefficients(source, y, target, 10, "heuristic"),
        lambda: DIPALS(n_components=10).fit(*stacked).coef_,
    )
    expected, found = (route() for route in routes)
    gap = np.abs(found - expected).max() / np.abs(expected).max()
    rows = []
    for threads in 1, 2:
        seconds = np.zeros((15, 2))
        with threadpool_limits(threads):
            for run, route in np.ndindex(seconds.shape):
                start = time.perf_counter()
                routes[route]()
                seconds[run, route] = time.perf_counter() - start
        direct, ours = np.median(seconds, axis=0) * 1e3
        rows.append([threads, f"{direct:.0f} ms", f"{ours:.0f} ms", f"{direct / ours:.1f}"])
    print_table(
        f"155 + 155 rows, 650 columns, 10 components; medians of 15 runs; gap {gap:.0e}",
        ["Threads", "Direct", "Ours", "Times faster"],
        rows,
    )


if __name__ == "__main__":
    main()
