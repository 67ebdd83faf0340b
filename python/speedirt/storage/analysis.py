"""The saved form of an analysis. Its tables are not saved, since they are derived from the fits."""

from dataclasses import fields
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from speedirt.analysis import Analysis, Effect, Finding, Runs
from speedirt.results import Fit
from speedirt.storage.archive import JsonObject, Record
from speedirt.storage.inputs import decode_design, decode_responses, encode_design, encode_responses
from speedirt.storage.results import decode_result, encode_result
from speedirt.storage.values import decode_value, encode_value


def _encode_fields(source: Any, *excluded: str) -> JsonObject:
    """Encode the fields of a dataclass under their own names."""
    return {f.name: encode_value(getattr(source, f.name)) for f in fields(source) if f.name not in excluded}


def _matches_type(value: object, hint: Any) -> bool:
    if get_origin(hint) is UnionType:
        return any(_matches_type(value, option) for option in get_args(hint))
    if get_origin(hint) is tuple:
        return isinstance(value, tuple) and all(_matches_type(v, get_args(hint)[0]) for v in value)
    return isinstance(value, (int | float) if hint is float else get_origin(hint) or hint)


def _decode_fields[T: (Analysis, Finding, Effect, Runs)](cls: type[T], record: Record, **values: Any) -> T:
    """Decode the fields not in `values`. A field that older files lack must have a default."""
    for name, hint in get_type_hints(cls).items():
        if name in record.fields and name not in values:
            values[name] = decode_value(record.fields[name])
            if not _matches_type(values[name], hint):
                raise ValueError(f"{name} is not of type {hint}")
    return cls(**values)


def _encode_finding(finding: Finding) -> JsonObject:
    nested = {"effect": finding.effect, "runs": finding.runs}
    return _encode_fields(finding, *nested) | {k: v and _encode_fields(v) for k, v in nested.items()}


def _decode_finding(record: Record) -> Finding:
    effect = _decode_fields(Effect, record.get_record("effect")) if record.has("effect") else None
    runs = _decode_fields(Runs, record.get_record("runs")) if record.has("runs") else None
    return _decode_fields(Finding, record, effect=effect, runs=runs)


def encode_analysis(analysis: Analysis) -> JsonObject:
    return _encode_fields(analysis, "data", "findings", "harder_later", "fits", "version", "threads") | {
        "kind": "analysis",
        "analyzed_by": analysis.version,
        "seed": str(analysis.seed),
        "design": encode_design(analysis.data.design),
        "responses": encode_responses(analysis.data),
        "findings": list(map(_encode_finding, analysis.findings)),
        "harder_later": _encode_finding(analysis.harder_later),
        "fits": [{"name": name} | encode_result(fit, analysis.data) for name, fit in analysis.fits.items()],
    }


def decode_analysis(record: Record) -> Analysis:
    data = decode_responses(record.get_record("responses"), decode_design(record.get_record("design")))
    analysis = _decode_fields(
        Analysis,
        record,
        data=data,
        findings=tuple(map(_decode_finding, record.get_records("findings"))),
        harder_later=_decode_finding(record.get_record("harder_later")),
        fits={fit.get("name", str): decode_result(fit, data) for fit in record.get_records("fits")},
        seed=int(record.get("seed", str)),
        version=record.get("analyzed_by", str),
    )
    if not (analysis.findings and isinstance(analysis.plain, Fit) and isinstance(analysis.chosen, Fit)):
        raise ValueError("the findings or fits are incomplete")
    return analysis
