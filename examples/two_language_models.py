"""Two simulated language models of equal skill answer 150 questions, five times each. Does one seem better?"""

import numpy as np

from evalserve_client import Client

rng = np.random.default_rng(4)
question = np.repeat(np.arange(150), 5)
hardness = rng.normal(size=150)


def passes():
    """A model has its own blind spots, so its samples of one question mostly agree."""
    return (0.5 - hardness + rng.normal(size=150))[question] + 0.3 * rng.normal(size=len(question)) > 0


models = [{"name": "new", "scores": passes()}, {"name": "old", "scores": passes()}]

with Client() as client:
    for how, groups in (("As independent samples", None), ("Grouped by question", question)):
        run = client.evaluate(task="per_row", models=models, groups=groups, name=how)
        (gain,) = run.result["comparisons"]
        low, high = gain["ci"]
        print(f"{how}: p = {gain['p_value']:.2g} for a gain of {gain['difference']:.3f} ({low:.3f} to {high:.3f})")
    client.save_plot(run, "differences", "plots/differences.svg")
