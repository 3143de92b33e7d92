"""The small data sets that come with scikit-learn."""

from dataclasses import replace

import pandas as pd

from terek.data.dataset import Dataset
from terek.data.split import choose_test_rows

_LABEL_COLUMNS = {
    "wine": "class",
    "iris": "species",
    "digits": "digit",
    "diabetes": "progression",
    "breast-cancer": "diagnosis",
}
BUILT_IN_NAMES = tuple(_LABEL_COLUMNS)


def load_built_in(name: str) -> Dataset:
    """Return a built-in set with its fixed 70/30 split."""
    from sklearn import datasets  # slow to import

    bunch = getattr(datasets, "load_" + name.replace("-", "_"))()
    has_classes = "target_names" in bunch
    labels = bunch.target_names[bunch.target] if has_classes else bunch.target
    data = Dataset.of(
        pd.DataFrame(bunch.data, columns=bunch.feature_names),
        pd.Series(labels, name=_LABEL_COLUMNS[name]),
        name=name,
    )
    # By class number, not name, which gives the split that scikit-learn's users get.
    classes = bunch.target.astype(str).astype(object) if has_classes else None
    return replace(data, is_test=choose_test_rows(len(data), 0.3, 0, classes))
