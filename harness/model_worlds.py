"""Signal and background in several shapes, and regressions with known terms."""

import numpy as np

SHAPES = ("correlated", "ring", "peak", "skewed", "corner")


def events(shape, n, seed=0):
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    is_signal, x = rng.random(n) < 0.45, rng.normal(size=(n, 5))
    if shape == "correlated":
        x = x + 0.8 * rng.normal(size=(n, 1)) + np.outer(is_signal, [1.5, -0.5, 1, 0.3, 0])
    elif shape == "ring":
        x[:, :2] *= np.where(is_signal, 0.7, 1.6)[:, None]
    elif shape == "peak":
        x[:, 0] = np.where(is_signal, 125 + 4 * x[:, 0], 90 + rng.exponential(40, n))
        x[:, 1] += 0.7 * is_signal
    elif shape == "skewed":
        x = np.exp(x + np.outer(is_signal, [0.9, 0.6, -0.5, 0, 0]))
        x[:, 4] = rng.poisson(2 + is_signal)
    else:
        is_signal = rng.random(n) < np.where((x[:, 0] > -0.3) & (x[:, 1] < 0.5), 0.85, 0.12)
    return x, is_signal.astype(int)


def hinged(n, seed=0, noise=0.3):
    x = np.random.default_rng(seed).uniform(-2, 2, (n, 10))
    truth = 3 * np.maximum(x[:, 0] - 0.5, 0) - 2 * np.maximum(-x[:, 1], 0) + np.maximum(x[:, 2], 0) * np.sin(x[:, 3])
    return x, truth + noise * np.random.default_rng([seed, 1]).normal(size=n)
