"""Two classifiers on 100 cases, 25 of them positive. The more accurate one finds none."""

from evalserve_client import Client, Metric

labels = [1] * 25 + [0] * 75
models = [
    {"name": "says_no", "predictions": [0] * 100},
    {"name": "finds_most", "predictions": [1] * 20 + [0] * 5 + [1] * 25 + [0] * 50},
]

with Client() as client:
    run = client.evaluate(labels, models=models, prevalence=0.01, name="Accuracy is not enough")
    for name in ("says_no", "finds_most"):
        print(f"{name}: accuracy {run.metric('accuracy', name)}, recall {run.metric('recall', name)}")
    for warning in run.warnings:
        print(f"{warning['code']} ({warning['model']}): {warning['message']}")

    deployed = run.model("finds_most")["at_prevalence"]["metrics"]
    print(f"Precision of finds_most here: {run.metric('precision', 'finds_most')}")
    print(f"Precision where 1% are positive: {Metric.of(deployed['precision'])}")

    client.save_plot(run, "confusion_matrix", "plots/accuracy_says_no.svg")
    client.save_plot(run, "confusion_matrix_2", "plots/accuracy_finds_most.svg")
