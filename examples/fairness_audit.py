"""Fail a build if a lender's model treats a group worse. Exit status: 0 pass, 1 fail, 2 inconclusive."""

import sys

import numpy as np

from evalserve_client import Client, Metric

rng = np.random.default_rng(0)
group = rng.choice(["a", "b", "c"], 12_000, p=[0.5, 0.3, 0.2])
means = rng.normal(size=len(group))
# All groups repay alike, but the model leans on an input that marks group c down.
applicants = {
    "group": group,
    "repaid": means + rng.logistic(size=len(group)) / 2 > 0,
    "score": 1 / (1 + np.exp(-2 * (means - 0.5 * (group == "c")))),
}
against_a = {"slice": {"by": "group"}, "reference": ["a"]}
RULES = {
    "Four-fifths rule": {"metric": "selection_rate", "contrast": "ratio", "at_least": 0.8},
    "Equal opportunity": {"metric": "recall", "contrast": "difference", "at_least": -0.05},
}

with Client() as client:
    run = client.evaluate(
        "repaid",
        "score",
        data=applicants,
        threshold=0.5,
        slices={"group": "group"},
        contrasts=[{"by": "group", "metric": metric, "reference": ["a"]} for metric in ("recall", "roc_auc")],
        gates=[rule | against_a for rule in RULES.values()],
        name="Fairness audit",
    )
    names = {rule["metric"]: name for name, rule in RULES.items()}
    for gate in run.result["gates"]:
        print(f"{names[gate['metric']]}, group {gate['slice']['value']}: {gate['verdict']}, {Metric.of(gate)}")
    for each in run.model()["contrasts"]:
        print(f"{each['metric']} of {each['value']} minus a: {each['difference']:+.3f}, p = {each['p_adjusted']:.2g}")
    client.save_plot(run, "contrasts", "plots/contrasts.svg")
    sys.exit({"pass": 0, "fail": 1, "inconclusive": 2}[run.verdict])
