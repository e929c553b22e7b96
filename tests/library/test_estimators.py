import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo import GA, Hybrid, UserError

pytest.importorskip("sklearn")
from sklearn.feature_selection import VarianceThreshold
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

EvoClassifier, EvoRegressor = neuroevo.EvoClassifier, neuroevo.EvoRegressor


def shop(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "price": rng.uniform(1, 9, rows),
            "region": rng.choice(["north", "south", "east"], rows),
            "shelf": pd.Categorical(rng.choice([1, 2, 3], rows)),
            "promoted": rng.random(rows) < 0.5,
            "noise": pd.array(rng.integers(0, 9, rows), "Int64"),
        }
    )
    sales = (
        9 * (frame.region == "south") + 9 * (frame.shelf == 2) + 5 * frame.promoted - frame.price
    )
    frame.loc[::7, "noise"] = pd.NA
    frame.loc[frame.region == "east", "region"] = None
    return frame, sales


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [EvoRegressor, EvoClassifier])
def test_scikit_learns_own_checks(kind):
    estimator_checks.check_estimator(kind(generations=10))
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind(generations=2))


@pytest.mark.parametrize("form", [lambda frame: frame, lambda frame: frame.to_numpy()])
def test_text_categories_and_empty_cells(form):
    (frame, sales), (later, later_sales) = shop(400, 0), shop(100, 1)
    later.loc[later.region.isna(), "region"] = "west"  # unknown, so it counts as empty
    assert EvoRegressor().fit(form(frame), sales).score(form(later), later_sales) > 0.98
    labels, later_labels = (np.where(each > 3, "high", "low") for each in (sales, later_sales))
    assert EvoClassifier().fit(form(frame), labels).score(form(later), later_labels) > 0.9


def test_a_column_that_is_left_out_is_named():
    frame, sales = shop(60, 0)
    with pytest.warns(UserWarning, match="customer is left out"):
        EvoRegressor(generations=1).fit(frame.assign(customer=[f"c{i}" for i in range(60)]), sales)


def test_a_grid_search_over_a_pipeline_finds_the_network_that_can_fit():
    inputs = np.random.default_rng(0).normal(size=(300, 2))
    grid = {
        "evoclassifier__hidden": [(), (8,)],
        "evoclassifier__algorithm": [Hybrid(population=4), GA(population=64)],
    }
    search = GridSearchCV(
        make_pipeline(VarianceThreshold(), EvoClassifier(generations=40)), grid, cv=2
    )
    search.fit(inputs, inputs.prod(1) > 0)
    assert search.best_params_["evoclassifier__hidden"] == (8,)
    assert search.best_score_ > 0.9


def test_a_class_of_one_row_keeps_its_column():
    inputs = np.random.default_rng(0).normal(size=(200, 2))
    labels = np.r_[1, 2 * (inputs[1:, 0] > 0)]
    fitted = EvoClassifier(generations=20).fit(inputs, labels)
    assert fitted.predict_proba(inputs).shape == (200, 3)
    assert fitted.score(inputs, labels) > 0.95


def test_an_unknown_algorithm_is_refused():
    with pytest.raises(UserError, match="Did you mean cmaes"):
        EvoRegressor("cma").fit([[1], [2]], [1, 2])


def test_a_search_reaches_the_algorithms_own_settings():
    inputs = np.random.default_rng(0).normal(size=(200, 2))
    grid = {"algorithm__learning_rate": [1e-7, 0.02], "algorithm__population": [4]}
    search = GridSearchCV(EvoRegressor(generations=15), grid, cv=2).fit(inputs, inputs.prod(1))
    assert search.best_estimator_.algorithm == Hybrid(learning_rate=0.02, population=4)
    assert search.best_estimator_.get_params()["algorithm__population"] == 4


def test_weights_of_rows_and_classes_make_a_rare_class_count():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(600, 1))
    rare = inputs[:, 0] + rng.normal(size=600) > 2

    def recall(class_weight=None, **options):
        fitted = EvoClassifier(class_weight=class_weight, generations=20).fit(
            inputs, rare, **options
        )
        return fitted.predict(inputs)[rare].mean()

    assert min(recall("balanced"), recall(sample_weight=1 + 11 * rare)) > recall() + 0.3
