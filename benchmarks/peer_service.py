"""The peer of the HTTP cases: FastAPI, scikit-learn's seven calls and one SQLite insert. No intervals."""

import json
import sqlite3
import threading
from functools import cache

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn import metrics

app = FastAPI()
WRITING = threading.Lock()


@cache
def store():
    connection = sqlite3.connect("peer.db", check_same_thread=False, isolation_level=None)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("CREATE TABLE reports (body TEXT)")
    return connection


class Predictions(BaseModel):
    labels: list[int]
    scores: list[float]


def seven_calls(labels, scores):
    curves = (*metrics.roc_curve(labels, scores)[:2], *metrics.precision_recall_curve(labels, scores)[:2])
    scorers = (metrics.roc_auc_score, metrics.average_precision_score, metrics.brier_score_loss, metrics.log_loss)
    return {
        "curves": [axis[:: len(axis) // 500 or 1].tolist() for axis in curves],
        "matrix": metrics.confusion_matrix(labels, scores >= 0.5).tolist(),
        **{scorer.__name__: scorer(labels, scores) for scorer in scorers},
    }


@app.get("/readyz")
def is_ready():
    return True


@app.post("/v1/evaluations", status_code=201)
def report(given: Predictions):
    found = seven_calls(np.array(given.labels), np.array(given.scores))
    with WRITING:
        store().execute("INSERT INTO reports VALUES (?)", (json.dumps(found),))
    return found
