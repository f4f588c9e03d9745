"""Fits in process on one core, each against its peer in the same run. Exits 1 if a target is missed."""

import statistics
import sys
import time
import warnings

from sklearn import datasets, model_selection
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from harness.fits import finished

DATA = {"dataset": "breast_cancer", "target": "target", "positive_label": "malignant"}
ROUNDS = 3


def whole_run(kind, **fields):
    """From the request's JSON to its result."""
    return finished(kind, **DATA | fields).result


def gmlvq(seed):
    x, y = datasets.load_breast_cancer(return_X_y=True)
    folds = model_selection.StratifiedKFold(10, shuffle=True, random_state=seed)
    network = make_pipeline(StandardScaler(), MLPClassifier(random_state=seed))
    request = {"models": [{"type": "gmlvq"}], "cv": {"folds": 10}, "seed": seed}
    return (
        lambda: whole_run("cross_validation", **request),
        lambda: model_selection.cross_val_score(network, x, y, cv=folds),
    )


def sweep(model, param, longest):
    def case(seed):
        def curve(values):
            request = {"model": {"type": model}, "param": param, "values": values, "seed": seed}
            return lambda: whole_run("validation_curve", **request)

        return curve(list(range(longest // 20, longest + 1, longest // 20))), curve([longest])

    return case


# Each case, with the most that it may take as a multiple of its peer's time.
CASES = {
    "gmlvq, 10 folds, against MLPClassifier": (gmlvq, 1),
    "20 numbers of boosting rounds, against the longest": (sweep("gradient_boosting", "max_iter", 100), 1.5),
    "20 numbers of AdaBoost trees, against the longest": (sweep("adaboost", "n_estimators", 60), 1.5),
    "20 numbers of epochs, against the longest": (sweep("mlp", "max_iter", 200), 1.5),
}


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    missed = False
    for name, (case, target) in CASES.items():
        # The first round warms up.
        times = [[seconds(call) for call in case(seed)] for seed in range(ROUNDS + 1)][1:]
        ours, peer = map(statistics.median, zip(*times, strict=True))
        print(
            f"{name}: {ours / peer:.2f} of its time (at most {target}; {ours:.2f} s against {peer:.2f} s)", flush=True
        )
        missed |= ours / peer > target
    return missed


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
