"""Search a grid with scikit-learn, on a table that has text and empty cells."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

from neuroevo import EvoRegressor

rng = np.random.default_rng(0)
table = pd.DataFrame(
    {"price": rng.uniform(1, 9, 500), "region": rng.choice(["north", "south"], 500)}
)
sales = np.where(table.region == "south", 90, 30) / table.price
table.loc[::200, "price"] = np.nan

search = GridSearchCV(EvoRegressor(), {"hidden": [(), (16,)]}, cv=3).fit(table, sales)
print("best:", search.best_params_)
print(f"share of the variance left: {1 - search.best_score_:.3f}")
