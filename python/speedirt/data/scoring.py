"""Scoring: from the tokens of each item's column to response statuses.

A value that cannot be an answer must be declared as a missing-value code.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from speedirt.data.arrays import ByteArray
from speedirt.data.codes import NOT_REACHED, RIGHT, ResponseStatus
from speedirt.data.item_column import ItemColumn
from speedirt.data.key import Key, ScoringRules
from speedirt.data.labels import Labels
from speedirt.data.messages import ITEMS_HINT, RowError, format_count, format_list, format_option
from speedirt.data.tokens import BLANK, is_list, normalize_name, parse_number, sort_tokens, to_token
from speedirt.errors import DataError

StatusByToken = dict[str, ResponseStatus]

_STATUS_BY_NAME = {status.name.replace("_", gap): status for status in ResponseStatus for gap in "_ "}
_USER_MISSING_PATTERNS = {
    ResponseStatus.OMITTED: "omit(ted)?(orinvalid)?|skipped|no(response|answer)",
    ResponseStatus.NOT_REACHED: "notreached",
    ResponseStatus.NOT_PRESENTED: "not(presented|administered)|missingbydesign",
}
_MISSING_CODE = re.compile(r"-1|-[6-9]+|9+[6-9]|777+|888+|[\W_]+|#.*|N/A|NULL|NONE|MISSING|OMIT")
_OPTION_SETS = [{"T", "F"}, {"Y", "N"}, {"YES", "NO"}, set("ABCDE"), set("12345")]


@dataclass(frozen=True)
class ScoredItems:
    statuses: ByteArray  # items x examinees
    has_not_reached_code: bool  # if so, not-reached cells are not inferred
    notes: list[str]


def parse_declared_codes(**codes_by_status: Any) -> StatusByToken:
    """Parse the options `wrong`, `omitted`, `not_reached` and `not_presented`."""
    declared: StatusByToken = {}
    for name, codes in codes_by_status.items():
        if codes is None:
            continue
        status = ResponseStatus[name.upper()]
        for code in codes if is_list(codes) else codes.split(",") if isinstance(codes, str) else [codes]:
            if (other := declared.setdefault(token := to_token(code), status)) != status:
                options = f"{format_option(other.name.lower())} and {format_option(name)}"
                raise DataError(f"{token or 'Blank'} is declared in both {options}. Choose one.")
    return declared


def score_columns(
    columns: list[ItemColumn], rules: ScoringRules, declared: StatusByToken, forms: Labels | None
) -> ScoredItems:
    all_tokens = set().union(*(column.tokens for column in columns))
    # Status names count only if there are no other values, since a free response can be "right" too.
    has_status_names = (
        not rules.keys
        and all_tokens - {BLANK, *declared} <= set(_STATUS_BY_NAME)
        and not all_tokens.isdisjoint(_STATUS_BY_NAME)
    )
    common = {BLANK: ResponseStatus.OMITTED, **(_STATUS_BY_NAME if has_status_names else {}), **declared}
    known = {column.name: _interpret_user_missing(column) | common for column in columns}
    undeclared = {column.name: column.tokens - set(known[column.name]) for column in columns}
    _check_user_missing(columns, undeclared)
    answers = _find_valid_answers(undeclared, rules)
    if unknown := {item: tokens for item in undeclared if (tokens := undeclared[item] - answers[item])}:
        raise _make_unknown_value_error(columns, unknown, all_tokens, rules)

    statuses = np.empty((len(columns), len(columns[0].codes)), np.uint8)
    form_rows = list(forms.group_rows()) if forms and rules.form_keys else []
    unordered_items = set()
    for j, column in enumerate(columns):
        item = column.name
        if item in rules.cuts:
            right = Key(token for token in answers[item] if float(token) > rules.cuts[item])
        else:
            right = rules.keys.get(item, Key("1"))
        if conflicts := sort_tokens(right & set(declared)):
            raise DataError(
                f"{conflicts[0]} is the right answer to {item}, but is declared in "
                f"{format_option(declared[conflicts[0]].name.lower())}. Correct that code, or the "
                f"{format_option('key')}."
            )
        keyed_rows: list[tuple[Any, Key]] = [(slice(None), right)]
        if keys := rules.form_keys.get(item):
            keyed_rows += [(rows, keys[to_token(form)]) for form, rows in form_rows if to_token(form) in keys]
        for rows, key in keyed_rows:
            if permutations := _find_key_permutations(key, answers[item]):
                unordered_items.add(item)
            statuses[j, rows] = column.map_tokens(
                {**dict.fromkeys(key | permutations, RIGHT), **known[item]}, rows
            )
    notes = ["The cells name their outcomes." if has_status_names else _describe_rules(rules, answers)]
    if unordered_items:
        names = format_list(item for item in answers if item in unordered_items)
        notes.append(f"The letters count in any order for {names}.")
    inferred = (pair for column in columns for pair in _interpret_user_missing(column).items())
    if codes := [*declared.items(), *dict.fromkeys(pair for pair in inferred if pair[0] not in declared)]:
        texts = (f"{code or 'blank'} is {status.name.lower().replace('_', ' ')}" for code, status in codes)
        notes.append(f"Codes: {', '.join(texts)}.")
    return ScoredItems(statuses, has_status_names or any(status == NOT_REACHED for _, status in codes), notes)


def _interpret_user_missing(column: ItemColumn) -> StatusByToken:
    """Return the status of each user-missing code whose label names one."""
    return {
        token: status
        for token, label in column.user_missing.items()
        for status, pattern in _USER_MISSING_PATTERNS.items()
        if re.fullmatch(pattern, normalize_name(label))
    }


def _check_user_missing(columns: list[ItemColumn], undeclared: dict[str, set[str]]) -> None:
    codes = dict.fromkeys(
        f"{token} ({label})" if label else token
        for column in columns
        for token, label in column.user_missing.items()
        if token in undeclared[column.name]
    )
    if codes:
        hint = _format_code_hint()
        raise DataError(f"The file has the user-missing codes {format_list(codes)}. Declare each with {hint}")


def _format_code_hint(example_code: str | None = None) -> str:
    return (
        f"{format_option('omitted', example_code)}, {format_option('not_reached')}, "
        f"{format_option('not_presented')} or {format_option('wrong')}. "
        f"Exclude a column that is not an item with {format_option('items')}."
    )


def _describe_rules(rules: ScoringRules, answers: dict[str, set[str]]) -> str:
    clauses = []
    if rules.keys:
        observed = format_list(sort_tokens(token for item in rules.keys for token in answers[item]), 12)
        clauses.append(f"{format_count(len(rules.keys), 'item')} by the key (answers seen: {observed})")
    if rules.cuts:
        cuts = format_list(f"{cut:g}" for cut in sorted(set(rules.cuts.values())))
        clauses.append(f"{format_count(len(rules.cuts), 'item')} as right above {cuts}")
    if prescored_count := len(answers) - len(rules.keys) - len(rules.cuts):
        clauses.append(f"{format_count(prescored_count, 'item')} as given, 1 right and 0 wrong")
    return f"Scored {'; '.join(clauses)}."


def _has_answer_strings(column: ItemColumn) -> bool:
    texts = list(column.tokens - {BLANK})
    return len(texts) > 1 and min(map(len, texts)) >= 5 and len(set().union(*texts) - {" "}) <= 6


def _make_unknown_value_error(
    columns: list[ItemColumn], unknown: dict[str, set[str]], all_tokens: set[str], rules: ScoringRules
) -> DataError:
    """Diagnose the likeliest cause: answer strings, columns that are not items, or undeclared codes."""
    invalid = [column for column in columns if column.name in unknown]
    if len(invalid) <= 3 and (names := [column.name for column in invalid if _has_answer_strings(column)]):
        return DataError(
            f"Column {names[0]} may hold answer strings. If so, give {format_option('answers', names[0])}, "
            f"or for fixed-width text {format_option('fields')}. If it is not an item: {ITEMS_HINT}"
        )
    # A missing-value code occurs in many columns, whereas a background variable's values fill only its own.
    column_counts = Counter(token for tokens in unknown.values() for token in tokens)
    rare = {token for token, count in column_counts.items() if 2 * count <= len(columns)}
    non_items = [
        f"{column.name} ({format_list(sort_tokens(column.tokens), 3)})"
        for column in invalid
        if 2 * column.count_tokens(unknown[column.name] & rare) > column.count_tokens(column.tokens - {BLANK})
    ]
    if non_items and len(invalid) < len(columns) and 2 * len(non_items) <= len(columns):
        return DataError(
            f"These columns do not look like items: {', '.join(non_items[:8])}. {ITEMS_HINT} If they are "
            f"items, score them with {format_option('key')} or {format_option('cut')}, or declare their "
            f"codes, as with {format_option('omitted')}."
        )

    tokens, first = sort_tokens(column_counts), invalid[0]
    code_hint = _format_code_hint(tokens[0] if len(tokens) == 1 else None)
    if rules.keys or rules.cuts:
        hint = f"A value that is not an answer or a score must be declared: {code_hint}"
    elif all_tokens - {BLANK} == {"1", "2"}:
        hint = f"Give the right answer: {format_option('key', '2')} or {format_option('key', '1')}."
    else:
        hint = (
            f"Scored items hold only 0 and 1: for answers give {format_option('key')}, and for partial "
            f"credit {format_option('cut')}. Declare a code with {code_hint}"
        )
    return RowError(
        first.match_tokens(unknown[first.name]).argmax(),
        f". Values seen: {format_list(sort_tokens(all_tokens), 20)}. {hint}",
        prefix=f"Unknown {'value' if len(tokens) == 1 else 'values'} {format_list(tokens, 20)} in "
        f"{format_count(len(invalid), 'column')}, first in {first.name} at",
    )


def _find_valid_answers(tokens_by_item: dict[str, set[str]], rules: ScoringRules) -> dict[str, set[str]]:
    """Return those of each item's undeclared tokens that may be scored right or wrong."""
    options = _infer_options(rules, set().union(*(tokens_by_item[item] for item in rules.keys)))
    has_free_response = any(map(_is_free_response, rules.keys.values()))
    tokens_by_cut: dict[float, set[str]] = defaultdict(set)
    for item, cut in rules.cuts.items():
        tokens_by_cut[cut] |= tokens_by_item[item]
    scores_by_cut = {cut: _find_scores(tokens, cut) for cut, tokens in tokens_by_cut.items()}

    def filter_tokens(item: str, tokens: set[str]) -> set[str]:
        if item in rules.cuts:
            return tokens & scores_by_cut[rules.cuts[item]]
        if item not in rules.keys:
            return tokens & {"0", "1"}
        key = rules.keys[item]
        # In a test with numeric-entry items, a one-digit key does not imply multiple choice.
        if _is_free_response(key) or (has_free_response and len(tokens - options) > 2 and min(key).isdigit()):
            return {token for token in tokens if token in key or not _MISSING_CODE.fullmatch(token)}
        if any(len(answer) > 1 for answer in key):
            return {token for token in tokens if token in options or set(token) <= options}
        return tokens & options

    return {item: filter_tokens(item, tokens) for item, tokens in tokens_by_item.items()}


def _find_key_permutations(key: Key, answers: set[str]) -> set[str]:
    """Return answers such as CA for the key AC, if the item is multiple-select and cannot be a ranking."""
    selections = {k for k in key if re.fullmatch("[A-H]{2,}", k) and list(k) == sorted(set(k))}
    selections = {k for k in selections if not set().union(*answers) <= set(k)}
    return {answer for answer in answers - key if "".join(sorted(answer)) in selections}


def _is_free_response(key: Key) -> bool:
    return not all(re.fullmatch(r"\w|[A-H]+|YES|NO", answer) for answer in key)


def _infer_options(rules: ScoringRules, tokens: set[str]) -> set[str]:
    """Return the test's response options: its keys, and the letters or digits contiguous with them."""
    keyed = {answer for key in rules.keys.values() if not _is_free_response(key) for answer in key}
    keyed |= {letter for answer in keyed - {"YES", "NO"} for letter in answer}
    options = keyed.union(*(option_set for option_set in _OPTION_SETS if option_set & keyed))
    # 0 and 9 can be contiguous with the options, but are the most common missing-value codes.
    candidates = {token for token in tokens if len(token) == 1 and token.isalnum()} - {"0", "9"}
    while adjacent := {
        token
        for token in candidates - options
        if {chr(ord(token) - 1), chr(ord(token) + 1)} & options & (tokens | keyed)
    }:
        options |= adjacent
    # If one number is the key of every item, the cells are scores, which start at 0.
    return options | {"0"} if len(keyed) == 1 and min(keyed).isdigit() else options


def _find_scores(tokens: set[str], cut: float) -> set[str]:
    """Return the numeric tokens, except common missing-value codes that are outliers."""
    scores, maximum = set(), cut
    for token in sort_tokens(tokens):
        if (score := parse_number(token)) is None:
            continue
        is_code = score in (6, 7, 8, 9) or _MISSING_CODE.fullmatch(token)
        if not (is_code and (score < min(0, cut) or score >= max(1.5 * maximum, maximum + 3))):
            scores.add(token)
            maximum = max(maximum, score)
    return scores
