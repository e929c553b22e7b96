"""scikit-learn estimators. Their tables may have text categories and empty cells."""

import warnings
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuroevo.algorithms import ALGORITHMS, Algorithm
from neuroevo.api.training import train
from neuroevo.data.problems import splitting
from neuroevo.data.problems.encoding import encode_inputs, fit_inputs
from neuroevo.data.tables.table import Table
from neuroevo.errors import require, require_choice, require_number, suggest
from neuroevo.formulas.losses import NORMALISATION
from neuroevo.settings import Network, Settings, Stop

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    message = "The estimators need scikit-learn. Run: pip install scikit-learn"
    raise ImportError(message) from error

FEWEST_HELD_OUT = 10  # fewer rows would choose by chance, so then every row trains


class _EvoEstimator(BaseEstimator):
    """`algorithm` is a name, or settings such as `Hybrid(learning_rate=0.003)`.

    A search reaches the algorithm's own settings as `algorithm__learning_rate` and so on.

    `validation_fraction` of the rows choose the result and never train. After `fit`, `result_` is
    what `train` returned, and `columns_` says how each column became inputs.
    """

    def __init__(
        self,
        algorithm: str | Algorithm = "hybrid",
        *,
        hidden: Any = (32,),
        activation: str = "tanh",
        generations: int | None = 300,
        patience: int | None = 50,
        seconds: float | None = None,
        validation_fraction: float = 0.15,
        batch: int | None = None,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.algorithm = algorithm
        self.hidden = hidden
        self.activation = activation
        self.generations = generations
        self.patience = patience
        self.seconds = seconds
        self.validation_fraction = validation_fraction
        self.batch = batch
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.algorithm, Algorithm):
            keys = (key.name for key in fields(self.algorithm))
            params |= {f"algorithm__{key}": getattr(self.algorithm, key) for key in keys}
        return params

    def set_params(self, **params: Any) -> Self:
        prefix = "algorithm__"
        own = {
            key[len(prefix) :]: params.pop(key) for key in list(params) if key.startswith(prefix)
        }
        super().set_params(**params)
        if own:
            algorithm = self._algorithm()
            known = [key.name for key in fields(algorithm)]
            for key in own:
                require(
                    key in known, f"{algorithm.name} has no setting {key}. {suggest(key, known)}"
                )
            self.algorithm = replace(algorithm, **own)
        return self

    def _fit(self, x: Any, y: np.ndarray, groups: np.ndarray, given: Any, **options: Any) -> None:
        """Each of the `groups` has its share of the validation rows. Rows have `given` weights."""
        settings, table = replace(self._settings(), **options), self._table(x, reset=True)
        check_consistent_length(table.lines, y)
        weights = _check_sample_weight(given, y, dtype=float, ensure_non_negative=True)
        require_number("validation_fraction", self.validation_fraction, 0, 0.9)
        share = self.validation_fraction * (self.validation_fraction * len(y) >= FEWEST_HELD_OUT)
        held_out = (splitting.shuffled(groups, share, 0, settings.seed) > 0) & (weights > 0)
        trains = ~held_out & (weights > 0)
        require(trains.any(), "Every training row has a weight of zero. Give some a positive one.")
        self.columns_ = fit_inputs(table, table.names, np.flatnonzero(trains))
        for note in table.notes:  # so far, of columns that are left out and of decimal commas
            warnings.warn(note, stacklevel=3)
        inputs = encode_inputs(table, self.columns_)
        validation = (inputs[held_out], y[held_out], weights[held_out]) if held_out.any() else None
        # Equal rows become one, so that a weight of 2 is the same as a row that stands twice.
        rows, index = np.unique(np.column_stack([inputs, y])[trains], axis=0, return_inverse=True)
        inputs, targets = np.split(rows, [inputs.shape[1]], 1)
        weights = np.bincount(index.ravel(), weights[trains])
        self.result_ = train(inputs, targets, settings, weights=weights, validation=validation)
        self.n_iter_ = self.result_.generations

    def _inputs(self, x: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "result_")
        return encode_inputs(self._table(x, reset=False), self.columns_)

    def _algorithm(self) -> Algorithm:
        if isinstance(self.algorithm, Algorithm):
            return self.algorithm
        require_choice("algorithm", self.algorithm, ALGORITHMS)
        return ALGORITHMS[self.algorithm]()

    def _settings(self) -> Settings:
        return Settings(
            network=Network(hidden=self.hidden, activation=self.activation),
            algorithm=self._algorithm(),
            stop=Stop(generations=self.generations, patience=self.patience, seconds=self.seconds),
            batch=self.batch,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            device=self.device,
        )

    def _table(self, x: Any, *, reset: bool) -> Table:
        frame = x
        if not isinstance(x, pd.DataFrame):
            cells = check_array(x, dtype=None, ensure_all_finite=False, estimator=self)
            if cells.dtype.kind not in "OU" or not any(isinstance(c, str) for c in cells.flat):
                cells = check_array(cells, dtype=float, ensure_all_finite="allow-nan")
            frame = pd.DataFrame(cells)
        validate_data(self, x, reset=reset, skip_check_array=True)
        numbered = [f"x{index}" for index in range(frame.shape[1])]
        return Table.from_frame(
            frame.set_axis(getattr(self, "feature_names_in_", numbered), axis=1)
        )


class EvoRegressor(RegressorMixin, _EvoEstimator):
    """A network with the least squared error on one target or several."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> Self:  # noqa: N803
        targets = validate_data(self, y=y, multi_output=True, y_numeric=True).astype(float)
        self._fit(X, targets, np.zeros(len(targets), np.intp), sample_weight)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:  # noqa: N803
        inputs = self._inputs(X)
        return self.result_.model.predict(inputs)


class EvoClassifier(ClassifierMixin, _EvoEstimator):
    """A network with the least cross-entropy or, with `loss="accuracy"`, the fewest mistakes."""

    def __init__(
        self,
        algorithm: str | Algorithm = "hybrid",
        *,
        hidden: Any = (32,),
        activation: str = "tanh",
        generations: int | None = 300,
        patience: int | None = 50,
        seconds: float | None = None,
        validation_fraction: float = 0.15,
        batch: int | None = None,
        device: str = "auto",
        random_state: Any = 0,
        loss: str = "cross_entropy",
        class_weight: Any = None,
    ) -> None:
        # scikit-learn finds the parameters in this signature, so it lists them all.
        shared = dict(locals())
        del shared["self"]
        self.loss, self.class_weight = shared.pop("loss"), shared.pop("class_weight")
        _EvoEstimator.__init__(self, **shared)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> Self:  # noqa: N803
        labels = validate_data(self, y=y)
        check_classification_targets(labels)
        self.classes_, groups = np.unique(labels, return_inverse=True)
        require_choice("loss", self.loss, NORMALISATION)
        if self.class_weight is not None:
            weights = _check_sample_weight(sample_weight, groups, dtype=float)
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=labels)
            sample_weight = weights * by_class[groups]
        self._fit(X, groups, groups, sample_weight, loss=self.loss)
        self._seen = np.array(self.result_.model.classes, int)  # all that have any weight
        model = replace(self.result_.model, classes=tuple(self.classes_[self._seen].tolist()))
        self.result_ = replace(self.result_, model=model)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:  # noqa: N803
        inputs, model = self._inputs(X), self.result_.model
        chances = np.zeros((len(inputs), len(self.classes_)))
        chances[:, self._seen] = model.predict_proba(inputs)
        return chances

    def predict(self, X: ArrayLike) -> np.ndarray:  # noqa: N803
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]
