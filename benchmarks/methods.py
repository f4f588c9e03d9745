"""Our methods beside ROOT's TMVA and R's earth, each with its defaults and on one thread.

    python -m benchmarks.methods FOLDER

FOLDER is a conda environment with root_base and r-earth from conda-forge. Exits 1 if a target is missed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from threadpoolctl import threadpool_limits

from evalserve_service.models.catalogue import MODEL_TYPES
from evalserve_service.models.training import raw_output
from harness.model_worlds import SHAPES, events, hinged

TRAIN_ROWS, TEST_ROWS = 3000, 20_000
TMVA = """
import array, json, sys, time, ROOT
train, test = json.load(open("rows.json"))
loader, trees = ROOT.TMVA.DataLoader("data"), []
for column in range(len(train[0]) - 1):
    loader.AddVariable(f"x{column}", "F")
for rows, kind in ((train, "Training"), (test, "Test")):
    for *values, label in sorted(rows, key=lambda row: -row[-1]):  # TMVA takes the first class for the signal
        getattr(loader, f"Add{'Signal' if label else 'Background'}{kind}Event")(ROOT.std.vector["double"](values), 1.0)
loader.PrepareTrainingAndTestTree("", "SplitMode=Block:NormMode=None:!V")
found = {}
for ours, theirs in (("cuts", "Cuts"), ("likelihood", "Likelihood"), ("h_matrix", "HMatrix"), ("rulefit", "RuleFit")):
    output = ROOT.TFile.Open("out.root", "RECREATE")
    factory = ROOT.TMVA.Factory(ours, output, "Silent:!DrawProgressBar:AnalysisType=Classification")
    factory.BookMethod(loader, getattr(ROOT.TMVA.Types, f"k{theirs}"), ours, "!H:!V")
    factory.TrainAllMethods()
    factory.TestAllMethods()
    factory.EvaluateAllMethods()
    method = factory.GetMethod("data", ours)
    curve = output.Get(f"data/Method_{theirs}/{ours}/MVA_{ours}_rejBvsS")
    auc = curve.Integral("width") if ours == "cuts" else factory.GetROCIntegral(loader, ours)
    found[ours] = auc, method.GetTrainTime()
    json.dump(found, open("found.json", "w"))
    output.Close()
"""
EARTH = """
suppressMessages(library(earth)); rows <- read.csv("rows.csv", header = FALSE); train <- 1:1000
for (degree in 1:2) {
    seconds <- min(replicate(5, system.time(earth(rows[train, 1:10], rows[train, 11], degree = degree))[["elapsed"]]))
    model <- earth(rows[train, 1:10], rows[train, 11], degree = degree)
    cat(sqrt(mean((predict(model, rows[-train, 1:10]) - rows[-train, 11])^2)), seconds, "\\n")
}
"""


def fitted(name, x, y, classify=True, rounds=1, **params):
    times = []
    for _ in range(rounds):
        estimator, start = MODEL_TYPES[name].build(classify, params, 0), time.perf_counter()
        estimator.fit(x, y)
        times.append(time.perf_counter() - start)
    return estimator, min(times)


def run(programs, folder, *command):
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "CONDA_PREFIX": str(programs.parent)}
    done = subprocess.run(
        [programs / command[0], *command[1:]], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
    return done.stdout


def against_tmva(programs, folder):
    for shape in SHAPES:
        (x, y), (test_x, test_y) = events(shape, TRAIN_ROWS), events(shape, TEST_ROWS, seed=1)
        (folder / "rows.json").write_text(
            json.dumps([np.column_stack(each).tolist() for each in ((x, y), (test_x, test_y))])
        )
        run(programs, folder, "python", "-c", TMVA)
        for name, (peer_auc, peer_seconds) in json.loads((folder / "found.json").read_text()).items():
            estimator, seconds = fitted(name, x, y)
            auc = roc_auc_score(test_y, raw_output(estimator, test_x, hasattr(estimator, "predict_proba"))[:, 1])
            print(
                f"{shape}, {name}: AUC {auc:.3f} against {peer_auc:.3f}; {seconds:.2f} s against {peer_seconds:.2f} s",
                flush=True,
            )
            yield auc >= peer_auc - 0.01 and (seconds < peer_seconds or name not in ("cuts", "rulefit"))


def against_earth(programs, folder):
    for name, (x, y) in (("Friedman's", make_friedman1(6000, noise=1, random_state=0)), ("hinged", hinged(6000))):
        np.savetxt(folder / "rows.csv", np.column_stack([x, y]), delimiter=",")
        for degree, line in enumerate(run(programs, folder, "Rscript", "-e", EARTH).splitlines(), 1):
            peer_error, peer_seconds = map(float, line.split())
            estimator, seconds = fitted("mars", x[:1000], y[:1000], classify=False, rounds=5, degree=degree)
            error = root_mean_squared_error(y[1000:], estimator.predict(x[1000:]))
            print(
                f"{name}, degree {degree}: RMSE {error:.3f} against {peer_error:.3f}; "
                f"{seconds:.3f} s against {peer_seconds:.3f} s"
            )
            yield error <= 1.05 * peer_error and seconds <= 5 * peer_seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        given = Path(sys.argv[1], "bin").absolute(), Path(name)
        sys.exit(not all([*against_earth(*given), *against_tmva(*given)]))
