"""A multilayer perceptron with dropout (Srivastava et al. 2014), trained by Adam (Kingma and Ba 2015).

Without dropout it draws and steps as scikit-learn's does, but it runs all its epochs unless it has rows to stop on.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state

from evalserve_service.models import pruning
from evalserve_service.models.checked_input import checked_classes, checked_features, checked_values
from evalserve_service.models.kinds import ByProbability
from evalserve_service.statistics.arrays import Floats

# Each activation, and its derivative in terms of its output.
_ACTIVATIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "relu": (lambda z: np.maximum(z, 0, out=z), lambda a: a > 0),
    "tanh": (np.tanh, lambda a: 1 - a * a),
    "logistic": (special.expit, lambda a: a * (1 - a)),
    "identity": (lambda z: z, lambda a: 1.0),
}
_ROWS_AT_ONCE = 1024


class _Adam:
    def __init__(self, arrays: list[Floats], rate: float) -> None:
        self.arrays, self.rate, self.steps = arrays, rate, 0
        self.means, self.squares = ([np.zeros_like(array) for array in arrays] for _ in range(2))

    def step(self, gradients: list[Floats]) -> None:
        self.steps += 1
        rate = self.rate * np.sqrt(1 - 0.999**self.steps) / (1 - 0.9**self.steps)
        for array, mean, square, gradient in zip(self.arrays, self.means, self.squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)


class _Network(BaseEstimator):  # type: ignore[misc]
    coefs_: list[Floats]
    intercepts_: list[Floats]

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        alpha: float = 1e-4,
        dropout: float = 0.0,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        max_iter: int = 200,
        n_iter_no_change: int = 10,
        random_state: int | None = None,
        prune: float = 0.0,
        prune_method: str = "magnitude",
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.dropout = dropout
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state
        self.prune = prune
        self.prune_method = prune_method

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """With validation rows, stops when their loss no longer falls, and keeps the epoch where it was lowest."""
        self._train(self.epochs(X, y, sample_weight), X_val, y_val, sample_weight_val)
        if count := int(self.prune * sum(coef.size for coef in self.coefs_)):
            x, targets, weights = self._checked(X, y, sample_weight)
            is_kept = self._pruned(x, weights, count)
            retraining = self._descend(x, targets, weights, check_random_state(self.random_state), is_kept)
            self._train(retraining, X_val, y_val, sample_weight_val)
        return self

    def _train(self, epochs: Iterator[int], X_val: Any, y_val: Any, sample_weight_val: Any) -> None:
        lowest, best_epoch, best = np.inf, 0, None
        for epoch in epochs:
            if X_val is None:
                continue
            loss = np.average(self._losses(self._outputs(X_val), self._targets(y_val)), weights=sample_weight_val)
            if loss < lowest:
                lowest, best_epoch = loss, epoch
                best = [a.copy() for a in self.coefs_], [a.copy() for a in self.intercepts_]
            elif epoch - best_epoch >= self.n_iter_no_change:
                break
        if best:
            self.coefs_, self.intercepts_ = best

    def epochs(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[int]:
        """Fits, pausing after each epoch in the state that a fit of that length would end in."""
        x, targets, weights = self._checked(X, y, sample_weight)
        random = check_random_state(self.random_state)
        self._initialise([x.shape[1], *np.atleast_1d(self.hidden_layer_sizes).astype(int), targets.shape[1]], random)
        yield from self._descend(x, targets, weights, random)

    def _descend(
        self, x: Floats, targets: Floats, weights: Floats, random: np.random.RandomState, is_kept: Sequence[Floats] = ()
    ) -> Iterator[int]:
        """`is_kept` has 0 for each of `coefs_` that is to stay 0."""
        masks = np.random.default_rng(random.randint(2**31)) if self.dropout else None
        adam = _Adam([*self.coefs_, *self.intercepts_], self.learning_rate_init)
        batch_size, order = 200 if self.batch_size == "auto" else int(self.batch_size), np.arange(len(x))
        for epoch in range(1, self.max_iter + 1):
            order = order[random.permutation(len(x))]
            for start in range(0, len(x), batch_size):
                rows = order[start : start + batch_size]
                gradients = self.gradients(x[rows], targets[rows], weights[rows], masks)
                for gradient, kept in zip(gradients, is_kept, strict=False):
                    gradient *= kept
                adam.step(gradients)
            self.n_iter_ = epoch
            yield epoch

    def _initialise(self, sizes: list[int], random: np.random.RandomState) -> None:
        """Glorot and Bengio (2010)."""
        self.coefs_, self.intercepts_ = [], []
        for inputs, outputs in pairwise(sizes):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / (inputs + outputs))
            self.coefs_.append(random.uniform(-bound, bound, (inputs, outputs)))
            self.intercepts_.append(random.uniform(-bound, bound, outputs))

    def _forward(self, x: Floats, masks: np.random.Generator | None) -> tuple[list[Floats], list[Any], Floats]:
        """Each layer's inputs, the hidden units' slopes, and the outputs."""
        activate, derivative = _ACTIVATIONS[self.activation]
        layers, slopes = [x], []
        for coef, intercept in zip(self.coefs_[:-1], self.intercepts_[:-1], strict=True):
            hidden = activate(layers[-1] @ coef + intercept)
            slope = derivative(hidden)
            if masks is not None:
                # Kept units are scaled up here, so that prediction needs no correction.
                kept = (masks.random(hidden.shape) >= self.dropout) / (1 - self.dropout)
                hidden, slope = hidden * kept, slope * kept
            layers.append(hidden)
            slopes.append(slope)
        return layers, slopes, self._link(layers[-1] @ self.coefs_[-1] + self.intercepts_[-1])

    def gradients(self, x: Floats, targets: Floats, weights: Floats, masks: np.random.Generator | None) -> list[Floats]:
        """Of the batch's mean loss with weight decay: by each of `coefs_`, then by each of `intercepts_`."""
        (layers, slopes, outputs), total = self._forward(x, masks), weights.sum()
        error = outputs - targets
        error *= (weights / total)[:, np.newaxis]
        by_coefs, by_intercepts = [], []
        for coef in reversed(self.coefs_):
            by_coefs.append(layers.pop().T @ error + self.alpha / total * coef)
            by_intercepts.append(error.sum(0))
            if slopes:
                error = error @ coef.T * slopes.pop()
        return [*reversed(by_coefs), *reversed(by_intercepts)]

    @property
    def parameters(self) -> Floats:
        """All of `coefs_`, and then all of `intercepts_`."""
        return np.concatenate([each.ravel() for each in (*self.coefs_, *self.intercepts_)])

    def set_parameters(self, values: Floats) -> None:
        arrays = [*self.coefs_, *self.intercepts_]
        for array, own in zip(arrays, np.split(values, np.cumsum([each.size for each in arrays[:-1]])), strict=True):
            array[...] = own.reshape(array.shape)

    def _error_roots(self, x: Floats, weights: Floats) -> Iterator[tuple[list[Floats], list[Floats]]]:
        """Each layer's inputs and errors, whose products' squares sum to the Gauss-Newton form of the Hessian."""
        for start in range(0, len(x), _ROWS_AT_ONCE):
            layers, slopes, outputs = self._forward(x[start : start + _ROWS_AT_ONCE], None)
            for root in self._curvature_roots(outputs):
                errors = [root * np.sqrt(weights[start : start + _ROWS_AT_ONCE, None] / weights.sum())]
                for coef, slope in zip(self.coefs_[:0:-1], slopes[::-1], strict=True):
                    errors.insert(0, errors[0] @ coef.T * slope)
                yield layers, errors

    def curvatures(self, x: Floats, weights: Floats) -> Floats:
        """The diagonal of the mean loss's Hessian, for `coefs_`."""
        return np.asarray(
            sum(
                np.concatenate([(np.square(a).T @ np.square(b)).ravel() for a, b in zip(*pair, strict=True)])
                for pair in self._error_roots(x, weights)
            )
        )

    def hessian(self, x: Floats, weights: Floats) -> Floats:
        """Of the mean loss, for `parameters`."""
        found = np.zeros((len(self.parameters),) * 2)
        for layers, errors in self._error_roots(x, weights):
            products = ((a[:, :, None] * b[:, None]).reshape(len(a), -1) for a, b in zip(layers, errors, strict=True))
            roots = np.hstack([*products, *errors])
            found += roots.T @ roots
        return found

    def _pruned(self, x: Floats, weights: Floats, count: int) -> list[Floats]:
        """Sets so many of `coefs_` to 0. Gives, in their shapes, 0 for those and 1 for the others."""
        parameters, sizes = self.parameters, [coef.size for coef in self.coefs_]
        own = parameters[: sum(sizes)]

        def hessian_at(values: Floats) -> Floats:
            self.set_parameters(values)
            return self.hessian(x, weights)

        if self.prune_method == "brain_surgeon":
            is_gone = pruning.operate(parameters, len(own), count, hessian_at)
        else:
            curvatures = self.curvatures(x, weights) if self.prune_method == "brain_damage" else np.ones(len(own))
            own[is_gone := pruning.least(pruning.damage(own, curvatures), count)] = 0
        self.set_parameters(parameters)
        kept = np.split(1.0 - is_gone, np.cumsum(sizes[:-1]))
        return [each.reshape(coef.shape) for each, coef in zip(kept, self.coefs_, strict=True)]

    def _outputs(self, X: Any) -> Any:
        layer, activate = checked_features(self, X), _ACTIVATIONS[self.activation][0]
        for coef, intercept in zip(self.coefs_[:-1], self.intercepts_[:-1], strict=True):
            layer = activate(layer @ coef + intercept)
        return self._link(layer @ self.coefs_[-1] + self.intercepts_[-1])


class DropoutMLPClassifier(ByProbability, _Network):
    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats]:
        x, codes, weights = checked_classes(self, X, y, sample_weight)
        return x, self._targets(self.classes_[codes]), weights

    def _targets(self, y: Any) -> Any:
        """A column for each class; of two classes, only for the second."""
        columns = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        return (np.asarray(y)[:, np.newaxis] == columns).astype(np.float64)

    def _link(self, z: Floats) -> Any:
        return special.expit(z) if z.shape[1] == 1 else special.softmax(z, axis=1)

    def _curvature_roots(self, outputs: Floats) -> list[Floats]:
        """Their outer products sum to each row's Hessian by the last layer's sums."""
        if outputs.shape[1] == 1:
            return [np.sqrt(outputs * (1 - outputs))]
        return [(unit - outputs) * np.sqrt(outputs @ unit)[:, None] for unit in np.eye(outputs.shape[1])]

    def _losses(self, outputs: Floats, targets: Floats) -> Any:
        of_actual = 1 - np.abs(outputs - targets) if outputs.shape[1] == 1 else outputs * targets
        return -np.log(of_actual.sum(1).clip(1e-15))

    def predict_proba(self, X: Any) -> Any:
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


class DropoutMLPRegressor(RegressorMixin, _Network):  # type: ignore[misc]
    """The target is standardised for training, so that the same learning rate suits any units."""

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats]:
        x, values, weights = checked_values(self, X, y, sample_weight)
        self.target_mean_ = np.average(values, weights=weights)
        self.target_unit_ = np.sqrt(np.average(np.square(values - self.target_mean_), weights=weights)) or 1.0
        return x, self._targets(values), weights

    def _targets(self, y: Any) -> Any:
        return (np.asarray(y)[:, np.newaxis] - self.target_mean_) / self.target_unit_

    def _link(self, z: Floats) -> Floats:
        return z

    def _curvature_roots(self, outputs: Floats) -> list[Floats]:
        return [np.ones_like(outputs)]

    def _losses(self, outputs: Floats, targets: Floats) -> Any:
        return np.square(outputs - targets)[:, 0]

    def predict(self, X: Any) -> Any:
        return self._outputs(X)[:, 0] * self.target_unit_ + self.target_mean_
