"""Too simple a model is biased, and too flexible a one varies. Then three ways to rein in a neural network."""

from evalserve_client import Client

DIABETES = {"dataset": "diabetes", "target": "target", "task": "regression", "cv": {"folds": 3}}
NETWORK = {"hidden_layer_sizes": [64], "learning_rate_init": 0.02, "max_iter": 150}
REINS = {  # each from the strongest to the weakest
    "alpha": [10_000, 1_000, 100, 10, 1, 0.001],
    "max_iter": [1, 3, 10, 30, 100, 300],
    "dropout": [0.95, 0.8, 0.5, 0.2, 0],
}

with Client() as client:
    noisy_cube = {"coefficients": [0, 0, 0, 1], "n_points": 15, "noise": 0.3}
    run = client.bias_variance("polynomial", "degree", [1, 3, 5, 7, 9], synthetic=noisy_cube, name="A noisy cube")
    for point in run.result["points"]:
        print(f"degree {point['value']}: squared bias {point['bias2']:.4f}, variance {point['variance']:.4f}")
    print(f"Best degree: {run.result['best_value']}")
    client.save_plot(run, "bias_variance", "plots/bias_variance.svg")

    for param, values in REINS.items():
        model = {"type": "mlp", "params": {name: value for name, value in NETWORK.items() if name != param}}
        curve = client.validation_curve(model, param, values, **DIABETES)
        errors = ", ".join(f"{point['test']['value']:.0f}" for point in curve.result["points"])
        print(f"{param}: best at {curve.result['best_value']}; test RMSE {errors}")
        client.save_plot(curve, "validation_curve", f"plots/network_{param}.svg")
