"""Log a model's predictions each day, join the labels three days later, and find the day on which it got worse."""

from datetime import date, timedelta

import numpy as np

from evalserve_client import Client

FIRST_DAY, DAYS, ROWS, DELAY = date(2026, 11, 1), 30, 1_500, 3
BROKEN_FROM = date(2026, 11, 25)  # one of the model's two inputs stops arriving
rng = np.random.default_rng(0)


def traffic(day):
    """Some days are harder than others, by more than chance alone would make them."""
    ids, inputs = day.toordinal() * ROWS + np.arange(ROWS), rng.normal(size=(2, ROWS))
    churned = inputs.sum(0) + rng.logistic(size=ROWS) * rng.lognormal(0, 0.08) > 1
    seen = inputs[0] if day >= BROKEN_FROM else inputs.sum(0)
    return {"id": ids, "at": [day.isoformat()] * ROWS, "score": 1 / (1 + np.exp(1 - seen))}, {
        "id": ids,
        "churned": churned,
    }


def add(client, dataset, rows, name):
    return client.append(dataset, rows) if dataset else client.upload(rows, name)


with Client() as client:
    log, labels, on_their_way = None, None, {}
    for today in (FIRST_DAY + timedelta(number) for number in range(DAYS + DELAY)):
        predicted, on_their_way[today] = traffic(today)
        log = add(client, log, predicted, "churn scores")
        if (day := today - timedelta(DELAY)) in on_their_way:
            labels = add(client, labels, on_their_way.pop(day), "churn labels")
            join, tags = {"dataset": labels, "on": "id"}, {"log": log["id"]}
            client.evaluate("churned", "score", dataset=log, join=join, where={"at": [day]}, as_of=day, tags=tags)

    watched = {"tags": tags, "reference_until": FIRST_DAY + timedelta(19)}
    for point in client.history("roc_auc", **watched):
        if point["change"]:
            print(f"{point['as_of'][:10]}: AUC {point['value']:.3f}, change: {point['change']}")
    client.save_history_plot("roc_auc", "plots/history.svg", **watched)
