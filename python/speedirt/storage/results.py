"""The saved form of calibrations, fits and posteriors. All three have the fields of a calibration."""

import numpy as np

from speedirt._types import FloatArray, ParameterValues
from speedirt.data import Responses
from speedirt.results import Calibration, Fit, Posterior
from speedirt.results.calibration import freeze_values
from speedirt.results.estimate import Estimate
from speedirt.storage.archive import JsonObject, Record, make_unknown_error
from speedirt.storage.inputs import (
    decode_design,
    decode_model,
    decode_responses,
    decode_unanswered,
    encode_design,
    encode_model,
    encode_responses,
)
from speedirt.storage.labels import decode_table, encode_table
from speedirt.storage.migration import restore_original_priors
from speedirt.storage.values import decode_number, decode_numbers, encode_numbers, encode_value

_STATISTICS = "estimate", "se", "lower", "upper", "ess", "r_hat"


def encode_result(result: Calibration, shared_data: Responses | None = None) -> JsonObject:
    """Encode `result`. Its responses are omitted if they are `shared_data`, which the caller saves."""

    def reshape_by_label(flat: ParameterValues) -> ParameterValues | None:
        return {k: v.reshape(-1, len(result.parameter_values[k])) for k, v in flat.items()} or None

    statistics = {"estimate": result.parameter_values, **result.statistics}
    record: JsonObject = {
        "kind": "calibration",
        "model": encode_model(result.model),
        "design": encode_design(result.design),
        "named_items": result.named_items,
        "unanswered": result.unanswered or "wrong",
        "shares": encode_numbers(result.stratum_proportions),
        "parameters": {
            p.name: {"labels": p.labels} | {k: encode_numbers(v[p.name]) for k, v in statistics.items()}
            for p in result.parameter_layout
        },
        "problems": result.problems,
        "loss_withheld": result.loss_withheld,
        "error_draws": reshape_by_label(result.error_draws),
    }
    if not isinstance(result, Estimate):
        return record | {"draws": dict(result.scoring_draws) or None}
    record["responses"] = None if result.data is shared_data else encode_responses(result.data)
    names = ["converged", "quadrature_error", "n_examinees", "n_evaluations", "priors"]
    if isinstance(result, Posterior):
        names += ["sampler", "n_chains", "n_draws", "n_divergent"]
        # The seed is text, because many JSON parsers would round it.
        record |= {"kind": "posterior", "seed": str(result.seed), "draws": dict(result.chain_draws)}
    elif isinstance(result, Fit):
        names += ["loglik", "unidentified"]
        record |= {
            "kind": "fit",
            "estimated_model": encode_model(result.estimated_model),
            "free": result.free_parameters,
            "covariance": result.covariance.to_numpy() if result.flat_covariance.size else None,
            "nearby": reshape_by_label(result.perturbed_parameters),
            "nearby_step": result.perturbation_step,
            "anchor_drift": None if result.anchor_drift is None else encode_table(result.anchor_drift),
        }
    return record | {name: encode_value(getattr(result, name)) for name in names}


def decode_result(record: Record, shared_data: Responses | None = None) -> Calibration:
    """Decode a result. If `record` has no responses, a fit or posterior gets `shared_data`."""
    if (kind := record.get("kind", str)) not in ("calibration", "fit", "posterior"):
        raise make_unknown_error(f"a result of the kind {kind!r}")
    model = decode_model(record.get_record("model"))
    design = decode_design(record.get_record("design"))
    labels: dict[str, list[str]] = {}
    statistics: dict[str, dict[str, FloatArray]] = {}
    for name in record.get("parameters", dict):
        parameter = record.get_record("parameters").get_record(name)
        labels[name] = parameter.get_list("labels", str)
        for key in filter(parameter.has, _STATISTICS):
            statistics.setdefault(key, {})[name] = decode_numbers(parameter, key, len(labels[name]))
    proportions = decode_numbers(record, "shares", len(record.get("shares", list))).tolist()

    def get_arrays(field: str, *shape: int | None) -> ParameterValues:
        """Read an array of (*shape, label) for each parameter, unless `field` is null."""
        names = labels if record.has(field) else ()
        return {k: record.get_record(field).get_array(k, np.float64, *shape, len(labels[k])) for k in names}

    options: JsonObject = {
        "problems": record.get_list("problems", str),
        "loss_withheld": record.has("loss_withheld") and record.get("loss_withheld", bool),
        "error_draws": {name: draws.ravel() for name, draws in get_arrays("error_draws", None).items()},
    }
    if kind == "calibration":
        values, named_items = statistics.pop("estimate"), record.get("named_items", bool)
        options |= {"unanswered": decode_unanswered(record), "scoring_draws": get_arrays("draws", None)}
        options["statistics"] = frozendict({key: freeze_values(v) for key, v in statistics.items()})
        return _validate_result(
            Calibration(model, design, values, named_items, proportions, **options), labels
        )
    data = shared_data
    if data is None or record.has("responses"):
        data = decode_responses(record.get_record("responses"), design)
    # A fit or posterior is constructed from the keys that the C++ library returns.
    output = statistics | options | {"saved": True, "shares": proportions}
    output |= {
        "converged": record.get("converged", bool),
        "quadrature_error": decode_number(record, "quadrature_error"),
        "examinees": record.get("n_examinees", int),
        "evaluations": record.get("n_evaluations", int),
        "priors": record.get_list("priors", str),
    }
    if kind == "posterior":
        chains, length = record.get("n_chains", int), record.get("n_draws", int)
        output |= {"chains": chains, "length": length, "draws": get_arrays("draws", chains, length)}
        output["divergences"] = record.get("n_divergent", int)
        sampler, seed = record.get("sampler", str), int(record.get("seed", str))
        return _validate_result(Posterior(model, data, output, sampler, seed), labels)
    size = len(free := record.get_list("free", str))
    covariance = record.get_array("covariance", np.float64, size, size) if record.has("covariance") else ()
    output |= {
        "loglik": decode_number(record, "loglik"),
        "free": free,
        "nearby": {name: values.ravel() for name, values in get_arrays("nearby", None).items()},
        "nearby_step": decode_number(record, "nearby_step"),
        "unidentified": record.get_list("unidentified", str),
        "covariance": np.ravel(covariance),
    }
    if record.has("anchor_drift"):
        output["anchor_drift"] = decode_table(record.get_record("anchor_drift"))
    if record.has("estimated_model"):
        output["estimated_model"] = decode_model(record.get_record("estimated_model"))
    else:
        output["estimated_model"] = restore_original_priors(model, design)
    return _validate_result(Fit(model, data, output), labels)


def _validate_result(result: Calibration, labels: dict[str, list[str]]) -> Calibration:
    if labels != {p.name: p.labels for p in result.parameter_layout}:
        raise ValueError("the parameters are not those of its model and design")
    result.native_calibration  # noqa: B018 (the C++ library validates the draws)
    return result
