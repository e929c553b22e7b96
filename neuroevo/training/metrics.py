"""How far predictions are from what happened, in the user's units."""

import numpy as np


def regression_metrics(predicted: np.ndarray, actual: np.ndarray) -> dict[str, float | None]:
    """Over all rows and targets. MAPE leaves out zero actuals, and says how many."""
    misses, known = np.abs(predicted - actual), actual != 0
    with np.errstate(over="ignore"):
        mse = float(np.mean(misses**2))
    return {
        "mse": mse,
        "mae": float(misses.mean()),
        "mape": float(100 * np.mean(misses[known] / np.abs(actual[known])))
        if known.any()
        else None,
        "mape_left_out": int(actual.size - known.sum()),
    }


def classification_metrics(scores: np.ndarray, actual: np.ndarray) -> dict[str, float | None]:
    """`scores` is `[rows, classes]`, and `actual` one column of class indices."""
    return {"accuracy": float(np.mean(scores.argmax(1) == actual[:, 0]))}
