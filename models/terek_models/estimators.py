"""Terek's trainers as scikit-learn estimators, for `cross_val_score`, pipelines and searches."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from terek.arrays import Floats
from terek.data import Dataset
from terek.model import Model
from terek_models.eons import train_eons


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """After `fit`, `model_` is a Terek model, ready to be saved or compiled."""

    model_: Model

    def _train(self, data: Dataset, task: str) -> Model:
        raise NotImplementedError

    def _fit(self, features: ArrayLike, labels: ArrayLike, task: str) -> Self:
        validate_data(self, features, skip_check_array=True)
        self.model_ = self._train(Dataset.of(features, labels), task)
        return self

    def _predict(self, features: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return self.model_.predict(features).values


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        check_classification_targets(y)
        self.classes_, firsts = np.unique(y, return_index=True)
        self._fit(X, y, "classify")
        names = Dataset.of(np.zeros((len(firsts), 1)), self.classes_)
        self._class_of = dict(zip(names.texts(names.table.columns[-1]), self.classes_, strict=True))
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:  # noqa: N803
        names = self._predict(X)
        return np.array([self._class_of[name] for name in names], self.classes_.dtype)


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        return self._fit(X, y, "regress")

    def predict(self, X: ArrayLike) -> Floats:  # noqa: N803
        return self._predict(X)


class _Eons(_Estimator):
    def __init__(
        self,
        members: int = 1,
        *,
        strategy: str | None = None,
        generations: int | None = None,
        population: int = 100,
        encoder: str | None = None,
        steps: int | None = None,
        target: str = "ucaspian",
        seed: int = 0,
        more: Mapping[str, Any] | None = None,
    ) -> None:
        self.members = members
        self.strategy = strategy
        self.generations = generations
        self.population = population
        self.encoder = encoder
        self.steps = steps
        self.target = target
        self.seed = seed
        self.more = more

    def _train(self, data: Dataset, task: str) -> Model:
        settings = self.get_params()
        return train_eons(data, task=task, **(settings.pop("more") or {}), **settings)


class EonsClassifier(_Eons, _Classifier):
    """Evolves a classifier. `more` holds any other argument of `train_eons`."""


class EonsRegressor(_Eons, _Regressor):
    """Evolves a regressor. `more` holds any other argument of `train_eons`."""
