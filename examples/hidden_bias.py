"""Two ways to a score that is too good: a feature that gives the answer away, and tuning on the test folds."""

import numpy as np

from evalserve_client import Client

rng = np.random.default_rng(0)

# Photos of tanks were taken under clouds and the others in sunshine. The shapes tell only a little.
tank = np.arange(200) % 2
photos = {f"shape_{i}": rng.normal(0.3 * tank) for i in range(5)} | {"brightness": rng.normal(-6 * tank), "tank": tank}

# Here there is nothing to learn, so any AUC above 0.5 is luck.
noise = {f"x{i}": rng.normal(size=60) for i in range(8)} | {"coin": np.arange(60) % 2}

with Client() as client:
    run = client.cross_validate(["gmlvq"], data=photos, target="tank", name="Tank photos")
    print(f"AUC on the photos: {run.metric('roc_auc')}")
    for warning in run.warnings:
        print(f"{warning['code']}: {warning['message']}")
    explanation = run.model()["explanation"]
    relevance, feature = max(zip(explanation["relevances"], explanation["features"], strict=True))
    print(f"Most relevant: {feature}, {relevance:.2f} of 1")
    client.save_plot(run, "relevances", "plots/hidden_bias_relevances.svg")
    fair = client.cross_validate(["gmlvq"], data=photos, target="tank", exclude=[feature])
    print(f"AUC without it: {fair.metric('roc_auc')}")

    # One dataset can be lucky for either method, so both are averaged over several.
    neighbours = [1, 2, 3, 5, 7, 10, 14, 20, 28]
    search = {"type": "knn", "search": {"grid": {"n_neighbors": neighbours}}}
    tuned, nested = [], []
    for _ in range(10):
        noise["coin"] = rng.permutation(noise["coin"])
        curve = client.validation_curve("knn", "n_neighbors", neighbours[::-1], data=noise, target="coin")
        tuned.append(max(point["test"]["value"] for point in curve.result["points"]))
        nested.append(client.cross_validate([search], data=noise, target="coin").metric("roc_auc").value)
    print(f"AUC on noise, tuned on the test folds: {np.mean(tuned):.3f}")
    print(f"AUC on noise, nested: {np.mean(nested):.3f}")
    client.save_plot(curve, "validation_curve", "plots/hidden_bias_tuning.svg")
