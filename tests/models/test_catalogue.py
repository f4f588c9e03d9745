import numpy as np
import pytest
from sklearn import discriminant_analysis, ensemble, gaussian_process, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evalserve_service.models.catalogue import MODEL_TYPES, model_types
from harness.fits import X3, XR, Y3, YR, X, Y, columns, finished, one_model

pytestmark = pytest.mark.slow

DATASETS = {
    "binary": {"dataset": "breast_cancer", "positive_label": "malignant"},
    "multiclass": {"dataset": "wine"},
    "regression": {"dataset": "diabetes"},
}
SCORE_COLUMNS = {"binary": "worst area", "regression": "bmi"}
TENFOLD_PENALTY = {"alpha": 10} if "alpha" in linear_model.LogisticRegression().get_params() else {"C": 0.1}


@pytest.mark.parametrize(("name", "task"), [(name, task) for name in MODEL_TYPES for task in MODEL_TYPES[name].tasks])
def test_every_type_fits_each_of_its_tasks_at_its_defaults(name, task):
    spec = {"type": name, "params": {"column": SCORE_COLUMNS[task]} if name == "column" else {}}
    model = one_model(spec, **DATASETS[task], target="target", task=task, cv={"scheme": "holdout"})
    assert model["error"] is None
    if task == "regression":
        assert 0 < model["metrics"]["rmse"]["value"] < 200
    elif name != "baseline":
        assert model["metrics"]["roc_auc" if task == "binary" else "roc_auc_ovr"]["value"] > 0.85
    assert (model["explanation"] is not None) == (MODEL_TYPES[name].explained_by is not None and name != "svm")


@pytest.mark.parametrize("name", ["qda", "radius_neighbors", "nearest_centroid", "lda", "naive_bayes", "gmlvq"])
def test_types_that_constant_features_could_trip_fit_digits(name):
    model = one_model({"type": name}, dataset="digits", target="target", cv={"scheme": "holdout"})
    assert model["metrics"]["accuracy"]["value"] > 0.75


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "params", "estimator"),
    [
        ("knn", {"n_neighbors": 4}, scaled(neighbors.KNeighborsClassifier(4))),
        ("radius_neighbors", {"radius": 4}, scaled(neighbors.RadiusNeighborsClassifier(4))),
        ("nearest_centroid", {}, scaled(neighbors.NearestCentroid())),
        ("naive_bayes", {}, naive_bayes.GaussianNB()),
        ("lda", {"shrinkage": "auto"}, discriminant_analysis.LinearDiscriminantAnalysis("lsqr", "auto")),
        ("qda", {"reg_param": 0.2}, scaled(discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=0.2))),
        ("logistic_regression", {"C": 0.1}, scaled(linear_model.LogisticRegression(**TENFOLD_PENALTY))),
        ("perceptron", {}, scaled(linear_model.Perceptron(random_state=2))),
        ("sgd", {"loss": "modified_huber"}, scaled(linear_model.SGDClassifier("modified_huber", random_state=2))),
        ("svm", {"kernel": "poly"}, scaled(svm.SVC(kernel="poly"))),
        ("decision_tree", {"max_features": 2}, tree.DecisionTreeClassifier(max_features=2, random_state=2)),
        ("random_forest", {"n_estimators": 4}, ensemble.RandomForestClassifier(4, random_state=2)),
        (
            "adaboost",
            {"n_estimators": 5, "max_depth": 2},
            ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), n_estimators=5, random_state=2),
        ),
        ("gradient_boosting", {"max_iter": 5}, ensemble.HistGradientBoostingClassifier(max_iter=5)),
        ("gaussian_process", {}, scaled(gaussian_process.GaussianProcessClassifier())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_hard_predictions_equal_the_estimators_whichever_class_is_positive(name, params, estimator):
    for x, y, options in ((X, Y, {"positive_label": 0}), (X3, np.array([10, 9, 2])[Y3], {"classes": [9, 10, 2]})):
        spec, cv = {"type": name, "params": params}, {"scheme": "kfold", "folds": 2}
        rows = finished(**columns(x, y), **options, models=[spec], cv=cv, seed=2).predictions.sort("row")
        wanted = cross_val_predict(estimator, x, y, cv=KFold(2, shuffle=True, random_state=2))
        assert rows["prediction"].to_list() == wanted.astype(str).tolist()


def test_least_squares_keeps_a_feature_in_tiny_units():
    wide_apart = XR * [1e-6, 1, 1, 1e3]
    plain, ours = (one_model({"type": "linear_regression"}, **columns(x, YR)) for x in (XR, wide_apart))
    assert ours["metrics"]["r2"]["value"] == pytest.approx(plain["metrics"]["r2"]["value"])


def test_each_type_lists_its_parameters_with_defaults_that_it_accepts():
    for info in model_types():
        entry = MODEL_TYPES[info.type]
        assert list(info.params["properties"]) == list(entry.params)
        for name, param in entry.params.items():
            assert param.checked(name, param.default) == info.params["properties"][name]["default"]
    assert {info.type for info in model_types() if not info.uses_weights} == {
        *("knn", "radius_neighbors", "nearest_centroid", "lda", "qda", "gaussian_process")
    }


def test_qda_fits_classes_with_fewer_rows_than_features():
    x = np.random.default_rng(0).normal(size=(20, 30)) + 2 * (np.arange(20) % 2)[:, None]
    assert one_model({"type": "qda"}, **columns(x, np.arange(20) % 2))["metrics"]["accuracy"]["value"] > 0.9
