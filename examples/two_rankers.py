"""A new ranker wins on average. Does it lose on some kind of query?"""

import numpy as np

from evalserve_client import Client, Metric

rng = np.random.default_rng(0)
queries = np.repeat(np.arange(800), 30)
is_navigational = queries % 5 == 0
relevance = rng.choice(4, len(queries), p=[0.75, 0.13, 0.08, 0.04])
noise = rng.normal(size=len(queries))
old = 0.8 * relevance + noise + 0.5 * rng.normal(size=len(queries))
new = np.where(is_navigational, 0.5, 1.1) * relevance + noise + 0.5 * rng.normal(size=len(queries))

with Client() as client:
    run = client.evaluate(
        relevance,
        task="ranking",
        queries=queries,
        models=[{"name": "new", "scores": new}, {"name": "old", "scores": old}],
        slices={"kind": np.where(is_navigational, "navigational", "informational")},
        gates=[{"metric": "ndcg@10", "model": "new", "versus": "old", "at_least": -0.01, "slice": {"by": "kind"}}],
        name="Two rankers",
    )
    overall = run.result["comparisons"][0]
    print(f"Gain in {overall['metric']}: {overall['difference']:+.3f}, p = {overall['p_value']:.2g}")
    for gate in run.result["gates"]:
        print(f"{gate['slice']['value']}: {gate['verdict']}, {Metric.of(gate)}")
    for plot in ("by_k", "differences"):
        client.save_plot(run, plot, f"plots/{plot}.svg")
