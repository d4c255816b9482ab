"""The ``cv`` argument as plain data, for saved models."""

import inspect
from typing import Any

import numpy as np
from sklearn import model_selection


def cv_to_record(cv: Any) -> Any:
    """Names, counts, index pairs and scikit-learn's own splitters are kept; code becomes None."""
    if cv is None or isinstance(cv, str | int | np.integer):
        return cv
    if isinstance(cv, list | tuple | np.ndarray):
        return [[np.asarray(side) for side in fold] for fold in cv]
    name = type(cv).__name__
    if getattr(model_selection, name, None) is not type(cv):
        return None
    settings = {**vars(cv), **getattr(cv, "cvargs", {})}  # Repeated splitters nest n_splits.
    arguments = {
        key: settings[key] for key in inspect.signature(type(cv)).parameters if key in settings
    }
    if isinstance(arguments.get("random_state"), np.random.RandomState):
        arguments["random_state"] = None
    return {"splitter": name, "arguments": arguments}


def cv_from_record(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    splitter = getattr(model_selection, record["splitter"])
    if not (isinstance(splitter, type) and hasattr(splitter, "split")):
        raise ValueError(f"{record['splitter']} is not a splitter")
    return splitter(**record["arguments"])
