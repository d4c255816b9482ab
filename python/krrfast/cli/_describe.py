"""What a saved file holds, for JSON and for people."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from .._models.baselines import baseline_of
from .._search.landscape import Landscape, LearningCurve
from ._table import listing

Description: TypeAlias = tuple[dict[str, Any], dict[str, object]]


def settings(model: Any, features: Sequence[str]) -> Description:
    """What a regression model was given, or has chosen."""
    result: dict[str, Any] = {"kernel": model.kernel_, "sigma": model.sigma_, "lam": model.lam_}
    shown: dict[str, object] = {k: f"{v:.6g}" if k != "kernel" else v for k, v in result.items()}
    for name, values in (("scales", model.feature_scales_), ("warps", model.feature_warps_)):
        result[f"feature_{name}"] = None if values is None else values.tolist()
        if values is not None:
            shown[name] = listing([f"{k} {v:.4g}" for k, v in zip(features, values, strict=True)])
    result |= {"intercept": bool(model.model_.intercept), "rank": model.rank}
    shown["intercept"] = "fitted" if result["intercept"] else "none"
    if (levels := baseline_of(model.model_)) is not None:
        result["intercept"] = levels.tolist()
        shown["intercept"] = f"fixed at {listing([f'{level:.6g}' for level in levels])}"
    return result, shown | ({"rank": model.rank} if model.rank else {})


def regression(model: Any) -> Description:
    count, rows = model.n_features_in_, len(model.dual_coef_)
    names = list(getattr(model, "feature_names_in_", ())) or None
    targets, features = getattr(model, "target_names_", None), names or range(1, count + 1)
    result: dict[str, Any] = {"rows": rows, "inputs": count, "features": names, "targets": targets}
    shown: dict[str, object] = {
        "rows": rows,
        "features": f"{count} ({listing(names or ['by position'])})",
        "target": listing(targets or ["unnamed"]),
    }
    if hasattr(model, "error_"):
        result |= {"metric": model.metric, "expected": model.error_}
        shown["expected"] = f"{model.error_:.6g} ({model.metric} on new data)"
    chosen, words = settings(model, [str(name) for name in features])
    return result | chosen, shown | words


def landscape(scan: Landscape) -> Description:
    best = asdict(scan.best) if scan.reliable.any() else None
    common = {"kernel": scan.kernel, "metric": scan.metric}
    return {**common, "best": best}, {**common, **{k: f"{v:.6g}" for k, v in (best or {}).items()}}


def curve(found: LearningCurve) -> Description:
    sizes, first = found.sizes.tolist(), found.landscapes[0]
    common = {"kernel": first.kernel, "metric": first.metric}
    errors, best = (
        [None if math.isnan(error) else error for error in values.tolist()]
        for values in (found.errors, found.best_errors)
    )
    shown = {f"{size} rows": f"{e:.6g}" for size, e in zip(sizes, found.errors, strict=True)}
    return {**common, "sizes": sizes, "errors": errors, "best_errors": best}, {**common, **shown}
