"""Fisher's discriminant for virginica against versicolor, and the cut that gives 95% purity."""

from evalserve_client import Client

with Client() as client:
    run = client.cross_validate(
        ["fisher"],
        dataset="iris",
        target="target",
        where={"target": ["versicolor", "virginica"]},
        positive_label="virginica",
        name="Fisher on two iris species",
    )
    explanation = run.model()["explanation"]
    for feature, coefficient in zip(explanation["features"], explanation["coefficients"], strict=True):
        print(f"{feature}: {coefficient:+.2f}")
    print(f"AUC: {run.metric('roc_auc')}")

    # The cut is chosen on the out-of-fold scores that the run has stored. Purity is precision; efficiency is recall.
    cut = client.evaluate(runs=[run], operating_points=[{"rule": "precision_at_least", "value": 0.95}])
    [point] = cut.model()["operating_points"]
    print(f"Cut at {point['threshold']:.2f}: {point['tp']:.0f} virginica and {point['fp']:.0f} versicolor pass")
    purity, efficiency = (point["metrics"][name]["value"] for name in ("precision", "recall"))
    print(f"Purity {purity:.3f}, efficiency {efficiency:.3f}; a little optimistic, as these rows chose the cut")

    client.save_plot(cut, "score_distribution", "plots/fisher_scores.svg")
    client.save_plot(cut, "pr", "plots/fisher_purity.svg")
