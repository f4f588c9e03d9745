"""The entries for XGBoost and LightGBM, which come with the extra `boosting`."""

from typing import Literal

from evalserve_service.models import boosters, builders, sweeps
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import STOPPING, Count, Fraction, NonNegative, Param, Positive, whole

# fmt: off
_BOOSTING = {
    "n_estimators": Param(Count, 100, "The number of boosting rounds. All are run unless `early_stopping` is set.",
                          "lower"),
    "subsample": Param(Fraction, 1.0, "The share of rows sampled for each tree."),
    "colsample_bytree": Param(Fraction, 1.0, "The share of features sampled for each tree."),
    "reg_alpha": Param(NonNegative, 0.0, "The L1 penalty on the leaves' values.", "higher"),
    "class_weight": Param(Literal["balanced"], None, "`balanced` gives each class the same total weight."),
    **STOPPING,
}

BOOSTER_TYPES = [
    ModelType("xgboost", "Gradient-boosted trees from XGBoost.", builders.booster(boosters.XGBoostClassifier),
              builders.booster(boosters.XGBoostRegressor),
              {**_BOOSTING, "learning_rate": Param(Fraction, 0.3, "The factor that shrinks each round's trees.",
                                                   "lower"),
               "max_depth": Param(whole(1, 64), 6, "The maximum depth of a tree.", "lower"),
               "max_leaves": Param(whole(2, 131_072), None,
                                   "The maximum number of leaves per tree. Unlimited by default.", "lower"),
               "min_child_weight": Param(NonNegative, 1.0, "The minimum sum of Hessians in a leaf.", "higher"),
               "gamma": Param(NonNegative, 0.0, "The minimum loss reduction needed for a split.", "higher"),
               "reg_lambda": Param(NonNegative, 1.0, "The L2 penalty on the leaves' values.", "higher"),
               "max_bin": Param(whole(2, 65_536), 256, "Bins per feature.", "lower")},
              only_for={"class_weight": "classes"}, scale="none", sweep=("n_estimators", sweeps.over_library_rounds),
              takes_gaps=True, library="xgboost", heeds_weight_scale=builders.always),
    ModelType("lightgbm", "Gradient-boosted trees from LightGBM.", builders.booster(boosters.LightGBMClassifier),
              builders.booster(boosters.LightGBMRegressor),
              {**_BOOSTING, "learning_rate": Param(Positive, 0.1, "The factor that shrinks each round's trees.",
                                                   "lower"),
               "num_leaves": Param(whole(2, 131_072), 31, "The maximum number of leaves per tree.", "lower"),
               "max_depth": Param(Count, None, "The maximum depth of a tree. Unlimited by default.", "lower"),
               "min_child_samples": Param(Count, 20, "The minimum number of rows in a leaf.", "higher"),
               "min_child_weight": Param(NonNegative, 1e-3, "The minimum sum of Hessians in a leaf.", "higher"),
               "min_split_gain": Param(NonNegative, 0.0, "The minimum loss reduction needed for a split.", "higher"),
               "reg_lambda": Param(NonNegative, 0.0, "The L2 penalty on the leaves' values.", "higher"),
               "max_bin": Param(whole(2, 65_536), 255, "Bins per feature.", "lower")},
              only_for={"class_weight": "classes"}, scale="none", sweep=("n_estimators", sweeps.over_library_rounds),
              takes_gaps=True, library="lightgbm", heeds_weight_scale=builders.lightgbm_heeds_scale),
]
# fmt: on
