"""Ship a retrained model only if it is shown to be no worse than the stored one.

    python examples/ci_gate.py [SCORES_FILE STORED_RUN_ID]

The file has the columns id, label and score. Without arguments, both models are simulated.
Exit status: 0 pass, 1 fail, 2 inconclusive (test on more rows), 3 no verdict because of an error.
"""

import sys

import numpy as np

from evalserve_client import Client, EvalserveError, Metric

EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 2}
COLUMNS = {"labels": "label", "scores": "score", "row_ids": "id"}


def simulated(noise):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=2_000)
    label = rng.random(2_000) < 1 / (1 + np.exp(-2 * risk))
    return {"id": np.arange(2_000), "label": label, "score": risk + rng.normal(0, noise, 2_000)}


def gate(client, scores, stored):
    old = stored["name"] or stored.model()["name"]
    new = f"after {stored.id}"  # A name of its own, as today's retrained run is tomorrow's stored one.
    retrained = client.evaluate(data=scores, name=new, **COLUMNS)
    no_worse = {"metric": "roc_auc", "model": new, "versus": old, "at_least": -0.01}
    run = client.evaluate(runs=[retrained, stored], gates=[no_worse], name="Release gate")
    print(f"AUC of the stored model: {run.metric('roc_auc', old)}")
    print(f"AUC of the retrained model: {run.metric('roc_auc', new)}")
    print(f"Difference: {Metric.of(run.result['gates'][0])}, which must be at least {no_worse['at_least']}")
    print(f"Verdict: {run.verdict}")
    client.save_plot(run, "comparisons", "plots/gate.svg")
    return EXIT_STATUS[run.verdict]


try:
    with Client() as client:
        if sys.argv[1:]:
            path, stored_id = sys.argv[1:]
            sys.exit(gate(client, path, client.run(stored_id)))
        sys.exit(gate(client, simulated(0.5), client.evaluate(data=simulated(0.8), name="in production", **COLUMNS)))
except (EvalserveError, OSError, ValueError) as error:
    print(error, file=sys.stderr)
    sys.exit(3)
