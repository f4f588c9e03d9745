"""Weighted simulated events through four methods, to a cut and the significance that it would give."""

import numpy as np

from evalserve_client import Client, Metric

SIGNAL, BACKGROUND = 150, 20_000  # the events expected in the experiment

rng = np.random.default_rng(0)
is_signal = np.arange(12_000) < 3000
n = len(is_signal)
weight = rng.uniform(0.5, 1.5, n)
events = {
    "signal": is_signal,
    "mass": np.where(is_signal, rng.normal(125, 5, n), 90 + rng.exponential(45, n)),
    "momentum": rng.gamma(np.where(is_signal, 4, 2.5), 15),
    "angle": rng.normal(0, np.where(is_signal, 0.8, 1.4)),
    "weight": weight * np.where(is_signal, SIGNAL / weight[is_signal].sum(), BACKGROUND / weight[~is_signal].sum()),
}

with Client() as client:
    fitted = client.cross_validate(
        ["cuts", "likelihood", "h_matrix", "rulefit"],
        data=events,
        target="signal",
        weights="weight",
        fit_weights="balanced",
        cv={"folds": 3},
        name="Signal and background",
    )
    # The out-of-fold scores hold each event once, so their weights sum to the expected events.
    run = client.evaluate(runs=[fitted], operating_points=[{"rule": "best_significance"}], bootstrap=200)
    print(f"Without a cut: {SIGNAL / np.sqrt(SIGNAL + BACKGROUND):.2f}")
    for model in run.result["models"]:
        (point,) = model["operating_points"]
        kept = f"{point['tp']:.0f} signal and {point['fp']:.0f} background events at a cut of {point['threshold']:.3g}"
        print(f"{model['name']}: {Metric.of(point['objective'])}, from {kept}")
    for plot in ("significance", "rejection"):
        client.save_plot(run, plot, f"plots/{plot}.svg")
