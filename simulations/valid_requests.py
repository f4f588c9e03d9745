"""Random requests of every kind that are meant to be accepted, on data that is often awkward."""

import numpy as np

TASKS = ("binary", "binary", "binary", "multiclass", "regression", "multilabel", "ranking", "quantile", "per_row")
TASKS += ("per_row", "survival")
OUTPUTS = {"multiclass": "class_scores", "multilabel": "class_scores", "regression": "predictions"}
OUTPUTS |= {"quantile": "quantile_predictions"}
PARAMETERS = {"ranking": (1, 3, 10), "multiclass": (1, 2), "binary": (0.5, 2), "quantile": (0.1,)}
RULES = [
    *({"rule": name} for name in ("youden", "closest_to_corner", "equal_error", "best_f1", "best_significance")),
    {"rule": "lowest_cost", "cost_fn": 5},
    {"rule": "flag_at_most", "value": 0.1},
    *(
        {"rule": f"{name}_at_least", "value": value, "bound": bound}
        for name in ("recall", "precision", "specificity")
        for value, bound in ((0.5, "lower_ci"), (0.9, None), (1, None))
    ),
]
NAMES = ["a", "b b", "é/ü", "<i>", "=1+1", "\x1b[2J", "0", "x" * 150]
SCALES = [1] * 12 + [5e-324, 1e-160, 1e-9, 1e9, 1e140]
QUICK_MODELS = ["knn", "decision_tree", "baseline"]


class Maker:
    def __init__(self, seed, metrics):
        """`metrics` are the items of /v1/metrics."""
        self.rng, self.metrics = np.random.default_rng(seed), metrics

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def some(self, share, **fields):
        return {name: value for name, value in fields.items() if self.chance(share)}

    def _outputs(self, task, labels, scale):
        rng, n = self.rng, len(labels)
        skill, digits = self.pick([0, 1, 1, 2, 50]), self.pick([0, 1, 3, 15, 15])
        if task in ("multiclass", "multilabel"):
            odds = np.exp(rng.normal(size=(n, 3)) + skill * (np.eye(3)[labels] if labels.ndim == 1 else labels))
            return odds / (odds.sum(1, keepdims=True) if labels.ndim == 1 else 1 + odds)
        if task in ("binary", "ranking", "survival"):
            return (1 / (1 + np.exp(rng.normal(size=n) - skill * (labels - 0.5)))).round(digits)
        values = (labels / scale + rng.normal(size=n) * self.pick([0, 1, 1, 1])).round(digits)
        if task == "per_row":
            return self.pick([values * scale, (values > 0) * 1])
        return (values if task == "regression" else values[:, None] + [-1, 0, 1]) * scale

    def table(self, task):
        """The labels `y`, three models' outputs, and columns for the other roles."""
        rng, n, scale = self.rng, self.pick([4, 12, 40, 40, 120, 120, 400]), self.pick(SCALES)
        unit = np.arange(n) // (4 if task in ("ranking", "per_row") else 1)
        labels = {
            "binary": (rng.random(n) < self.pick([0.03, 0.3, 0.5, 0.97])) * 1,
            "survival": (rng.random(n) < self.pick([0.03, 0.5, 1])) * 1,
            "multiclass": np.append([0, 1, 2], rng.choice(3, n - 3, p=self.pick([[0.3, 0.3, 0.4], [0.9, 0.1, 0]]))),
            "multilabel": (rng.random((n, 3)) < [0.5, 0.2, self.pick([0, 0.1])]) * 1,
            "ranking": rng.integers(0, 3, n) * (rng.random(n) < 0.6),
        }.get(task, rng.standard_t(self.pick([2, 30]), n) * scale)
        weights = self.pick([rng.lognormal(0, self.pick([0.3, 4]), n), rng.integers(0, 3, n), rng.normal(1, 0.6, n)])
        columns = {"y": labels, "w": weights[unit] * self.pick(SCALES), "id": np.arange(n), "q": unit}
        columns |= {f"m{i}": self._outputs(task, labels, scale) for i in range(3)}
        columns |= {"g": unit // self.pick([1, 2, 10, 100]), "x": rng.normal(size=n)[unit]}
        columns |= {"t": np.append(2, rng.exponential(size=n - 1).round(self.pick([0, 3]))), "cheap": labels}
        table = {name: values.tolist() for name, values in columns.items()}
        table["few"] = [label if number % 3 == 0 else None for label, number in zip(table["y"], unit, strict=True)]
        values = [None, *rng.choice(NAMES, self.pick([1, 2, 2, 5]), replace=False).tolist()][self.chance(0.8) :]
        table["site"] = np.array(values, object)[rng.integers(0, len(values), n)[unit]].tolist()
        for row in rng.integers(0, n, 2 * (is_gappy := self.chance(0.15))):
            table[self.pick(["m0"] if task in OUTPUTS or task == "ranking" else ["m0", "m0", "y", "w", "g"])][row] = (
                None
            )
        return table, is_gappy

    def metric(self, task, for_gate=False):
        known = (each for each in self.metrics if task in each["tasks"] and not each["name"].startswith("partial"))
        found = self.pick([each for each in known if each["has_interval"] or not for_gate])
        name = found["name"].partition("@")[0]
        if not found["parameter"]:
            return name
        special = {"coverage": (0.8,), "width": (0.8,), "tweedie_deviance": (0, 1.5), "pass": (1,), "pass_all": (1,)}
        return f"{name}@{self.pick(special.get(name) or PARAMETERS.get(task, (0.05, 0.5)))}"

    def questions(self, task, models, has_slice):
        asked = self.some(0.15, confidence=self.pick([0.5, 0.9, 0.999]), curve_points=10)
        asked |= self.some(0.4, metrics=[self.metric(task), self.pick(["default", self.metric(task)])])
        asked |= self.some(0.3, as_of=f"{self.pick(['2026'] * 20 + ['0001', '9999'])}-01-{self.pick(range(10, 31))}")
        asked |= self.some(0.7, tags={"task": task}, name=self.pick(NAMES))
        asked |= {"threshold": 0.5} if task == "multilabel" else {}
        if task == "binary":
            asked |= {"threshold": self.pick([0.5, 0.5, 0.2, 1, self.pick(RULES), self.pick(RULES)])}
            asked |= self.some(0.2, prevalence=self.pick([1e-6, 0.1]), max_fpr=0.1, operating_points=[self.pick(RULES)])
        if has_slice:
            asked |= self.some(0.5, contrasts=[{"by": "site", "metric": self.metric(task, True)}])
        return asked | {"gates": [self.gate(task, models, has_slice) for _ in range(self.pick([0, 1, 1, 2]))]}

    def gate(self, task, models, has_slice):
        gate = {"metric": self.metric(task, True), self.pick(["at_least", "at_most"]): self.pick([0.05, 0.5, 0.9])}
        if has_slice and self.chance(0.5):
            return gate | {"slice": {"by": "site"}} | self.some(0.5, contrast=self.pick(["difference", "ratio"]))
        if task == "binary" and self.chance(0.1):
            gate |= {"metric": self.pick(["recall", "f1"]), "operating_point": self.pick(RULES)}
        return gate | (self.some(0.6, versus=models[0]) if len(models) > 1 else {})

    def evaluation(self, task, is_gappy, take=lambda name: name):
        """`take` gives what the request holds for a column: its name, or its values."""
        names, has_slice = NAMES[self.pick([0, 0, 0, 4]) :][: self.pick([1, 1, 2, 3])], self.chance(0.5)
        models = [{"name": name, OUTPUTS.get(task, "scores"): take(f"m{i}")} for i, name in enumerate(names)]
        request = {"task": task, "models": models, "labels": None if task == "per_row" else take("y")}
        request |= self.some(0.3, weights=take("w"), groups=take("g"), row_ids=take("id"))
        request |= self.some(0.1, bootstrap=100, full_curves=True) | {"on_missing": "drop" if is_gappy else None}
        request |= {"ranking": {"queries": take("q")}, "quantile": {"quantiles": [0.1, 0.5, 0.9]}}.get(task, {})
        request |= {"times": take("t"), "horizon": 1} if task == "survival" else {}
        request |= self.some(0.5 * (task == "per_row"), queries=take("q"))
        if task in ("binary", "multiclass", "regression") and self.chance(0.1):
            request |= {"labels": take("few"), "proxy_labels": take("cheap")}
        if task == "per_row" and self.chance(0.1):
            models[0] |= {"scores": take("few"), "proxy_scores": take("m2")}
        columns = ["x", "site"] if take("x") == "x" else {"x": take("x"), "site": take("site")}
        request |= self.some(0.15, find_slices={"columns": columns})
        request |= {"slices": {"site": take("site")}} if has_slice else {}
        return request | self.questions(task, names, has_slice)

    def fit(self, task, table):
        """A route, and its request without the data."""
        own = ["ridge", "linear_regression"] if task == "regression" else ["lda", "naive_bayes"]
        names = self.rng.choice(QUICK_MODELS + own, self.pick([1, 2]), replace=False).tolist()
        scheme = self.pick([{"folds": 2}, {"folds": 3}, {"scheme": "holdout"}, {"scheme": "time_series", "folds": 2}])
        request = {"task": task, "target": "y", "features": ["x", "site"], "cv": scheme} | self.some(0.2, weights="w")
        request |= self.some(0.2 * ("scheme" not in scheme and len(set(table["g"])) > 3), groups="g")
        if 2 < len(set(table["g"])) < 25 and self.chance(0.4):
            request |= self.pick([{"groups": "g", "cv": {"scheme": "leave_one_group_out"}}, {"cv": {"column": "g"}}])
        if self.chance(0.3):
            swept = {"model": {"type": "decision_tree"}, "param": "max_depth", "values": [1, 3]}
            return self.pick(
                [
                    ("validation-curves", request | swept),
                    ("learning-curves", request | {"model": {"type": names[0]}, "sizes": [0.6, 1]}),
                    ("bias-variance", {name: each for name, each in request.items() if name != "cv"} | swept),
                ]
            )
        request |= self.questions(task, names, has_slice := self.chance(0.4)) | self.some(0.1, importance=True)
        request |= {"slices": {"site": "site"}} if has_slice else {}
        return "cross-validations", request | {"models": [{"type": name} for name in names]}
