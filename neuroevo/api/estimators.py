"""scikit-learn estimators. Their tables may have text categories and empty cells."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neuroevo.api.training import train
from neuroevo.data.problems import splitting
from neuroevo.data.problems.encoding import encode_inputs, fit_inputs
from neuroevo.data.tables.table import Table
from neuroevo.errors import require_choice, require_number
from neuroevo.settings import ALGORITHMS, AlgorithmSettings, Network, Settings, Stop

try:
    from scipy.special import softmax
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    message = "The estimators need scikit-learn. Run: pip install scikit-learn"
    raise ImportError(message) from error

FEWEST_HELD_OUT = 10  # fewer rows would choose by chance, so then every row trains


class _EvoEstimator(BaseEstimator):
    """`algorithm` is a name, or settings such as `Hybrid(learning_rate=0.003)`.

    `validation_fraction` of the rows choose the result and never train. After `fit`, `result_` is
    what `train` returned, and `columns_` says how each column became inputs.
    """

    def __init__(
        self,
        algorithm: str | AlgorithmSettings = "hybrid",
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

    def _fit(self, x: ArrayLike, y: np.ndarray, groups: np.ndarray, loss: str) -> None:
        """Each of the `groups` has its share of the validation rows."""
        settings, table = self._settings(loss), self._table(x, reset=True)
        check_consistent_length(table.lines, y)
        require_number("validation_fraction", self.validation_fraction, 0, 0.9)
        share = self.validation_fraction * (self.validation_fraction * len(y) >= FEWEST_HELD_OUT)
        held_out = splitting.shuffled(groups, share, 0, settings.seed) > 0
        self.columns_ = fit_inputs(table, table.names, np.flatnonzero(~held_out))
        for note in table.notes:  # so far, of columns that are left out and of decimal commas
            warnings.warn(note, stacklevel=3)
        inputs = encode_inputs(table, self.columns_)
        validation = (inputs[held_out], y[held_out]) if held_out.any() else None
        self.result_ = train(inputs[~held_out], y[~held_out], settings, validation=validation)
        self.n_iter_ = self.result_.generations

    def _inputs(self, x: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "result_")
        return encode_inputs(self._table(x, reset=False), self.columns_)

    def _settings(self, loss: str) -> Settings:
        algorithm = self.algorithm
        if not isinstance(algorithm, AlgorithmSettings):
            require_choice("algorithm", algorithm, ALGORITHMS)
        return Settings(
            network=Network(hidden=self.hidden, activation=self.activation),
            algorithm=ALGORITHMS[algorithm]() if isinstance(algorithm, str) else algorithm,
            stop=Stop(generations=self.generations, patience=self.patience, seconds=self.seconds),
            loss=loss,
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        targets = validate_data(self, y=y, multi_output=True, y_numeric=True).astype(float)
        self._fit(X, targets, np.zeros(len(targets), np.intp), "mse")
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:  # noqa: N803
        inputs = self._inputs(X)
        return self.result_.model.predict(inputs)


class EvoClassifier(ClassifierMixin, _EvoEstimator):
    """A network with the least cross-entropy."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        labels = validate_data(self, y=y)
        check_classification_targets(labels)
        self.classes_, groups = np.unique(labels, return_inverse=True)
        self._fit(X, labels, groups, "cross_entropy")
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:  # noqa: N803
        inputs = self._inputs(X)
        return softmax(self.result_.model.outputs(inputs), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:  # noqa: N803
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]
