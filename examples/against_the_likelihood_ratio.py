"""No classifier beats the likelihood ratio (Neyman and Pearson 1933). How close do they get where it is known?"""

import numpy as np

from evalserve_client import Client

# Signal and background are Gaussian, with shifted means and opposite correlations.
MEANS = np.array([[0, 0], [0.8, 0.8]])
COVARIANCES = np.array([[[1, -0.6], [-0.6, 1]], [[2, 1.4], [1.4, 2]]])
ROWS_PER_CLASS = 1_500


def log_density(points, label):
    offsets = points - MEANS[label]
    distances = np.sum(offsets @ np.linalg.inv(COVARIANCES[label]) * offsets, axis=1)
    return -(distances + np.log(np.linalg.det(COVARIANCES[label]))) / 2


rng = np.random.default_rng(0)
points = np.vstack([rng.multivariate_normal(MEANS[label], COVARIANCES[label], ROWS_PER_CLASS) for label in (0, 1)])
data = {
    "x": points[:, 0],
    "y": points[:, 1],
    "log_ratio": log_density(points, 1) - log_density(points, 0),
    "signal": np.repeat([0, 1], ROWS_PER_CLASS),
}
models = [
    {"name": "truth", "type": "column", "params": {"column": "log_ratio"}},
    {"name": "fisher", "type": "fisher"},
    {
        "name": "network",
        "type": "mlp",
        "params": {"hidden_layer_sizes": [20], "learning_rate_init": 0.01, "max_iter": 40},
    },
    {"name": "small_trees", "type": "gradient_boosting", "params": {"max_depth": 2}},
    {"name": "deep_trees", "type": "gradient_boosting", "params": {"min_samples_leaf": 2, "learning_rate": 0.5}},
]

with Client() as client:
    run = client.cross_validate(models, data=data, target="signal", name="Against the likelihood ratio")
    for model in run.result["models"]:
        name = model["name"]
        p_value = min((test["p_value"] for test in model["overtraining"]), default=1)
        remark = " (overtrained)" if p_value < 0.001 else ""  # Strict, as this is one of ten tests.
        print(f"{name}: AUC {run.metric('roc_auc', name)}, overtraining p = {p_value:.2g}{remark}")
    for pair in run.result["comparisons"]:
        if pair["a"] == "truth":
            print(f"{pair['b']} falls short by {pair['difference']:.3f}, p = {pair['p_adjusted']:.2g}")

    client.save_plot(run, "roc", "plots/likelihood_ratio_roc.svg")
    client.save_plot(run, "overtraining_5", "plots/likelihood_ratio_overtraining.svg")
