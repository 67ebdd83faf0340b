"""Flags that mirror the Python options, and their parsing."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from speedirt.model import Model
from speedirt.models import FAMILIES
from speedirt.priors import DISTRIBUTIONS, Prior

INPUT_PATH = click.Path(dir_okay=False, path_type=Path)
OUTPUT_PATH = click.Path(dir_okay=False, writable=True, path_type=Path)


def combine_options[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    """Combine click options into one decorator."""

    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def make_parameter_callback(
    parse: Callable[[str], object],
) -> Callable[[Any, Any, tuple[str, ...]], dict[str, Any]]:
    """Return a callback that parses repeated NAME=VALUE and NAME[ITEM]=VALUE into a dictionary."""

    def callback(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for text in texts:
            if not (match := re.fullmatch(r"\s*(\w+)(?:\[(.+)\])?\s*=([^=]+)", text)):
                raise click.BadParameter(f"{text!r} is not NAME=VALUE or NAME[ITEM]=VALUE.")
            name, item, value = match.groups()
            is_new_item = item and isinstance(values.get(name), dict) and item not in values[name]
            if name in values and not is_new_item:
                raise click.BadParameter(f"{name} is given twice. Give it once, or once for each item.")
            values[name] = parse(value) if item is None else values.get(name, {}) | {item: parse(value)}
        return values

    return callback


def parse_numbers(text: str) -> float | list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number, or numbers with commas between them.") from None
    return numbers if len(numbers) > 1 else numbers[0]


def parse_prior(text: str) -> Prior | None:
    if text.strip().lower() in ("none", "flat"):
        return None
    match = re.fullmatch(r"\s*(\w+)[:(]([^()]+)\)?\s*", text.lower())
    if match and match[1] in DISTRIBUTIONS:
        arguments = parse_numbers(match[2])
        if isinstance(arguments, list) and len(arguments) == 2:
            return DISTRIBUTIONS[match[1]](*arguments)
    raise click.BadParameter(f"{text!r} is not a prior such as beta:5,17. Use {', '.join(DISTRIBUTIONS)}.")


def pop_options(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove `names` from `options`, and return those that were set on the command line."""
    source = click.get_current_context().get_parameter_source
    values = {name: options.pop(name) for name in names}
    return {name: value for name, value in values.items() if source(name) is not ParameterSource.DEFAULT}


def reject_options(names: Iterable[str], reason: str) -> None:
    """Raise a usage error for the first of `names`, if there is one."""
    flags = {parameter.name: parameter.opts[0] for parameter in click.get_current_context().command.params}
    for name in names:
        raise click.UsageError(f"{flags[name]} {reason}")


def make_model(options: dict[str, Any], **settings: Any) -> Model:
    """Build the model from the `model_options` in `options`, and remove them from it."""
    family = FAMILIES[options.pop("family")]
    model_arguments = pop_options(options, "core", "ability", "shared_speed", *_FAMILY_OPTIONS)
    field_names = {field.name for field in fields(family) if field.init}
    unsupported = [name for name in model_arguments if name not in field_names]
    reject_options(unsupported, f"is not an option of --model {family.family}.")
    return family(**model_arguments, **settings)


def _parse_number_or_keyword(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


_FAMILY_OPTIONS: dict[str, dict[str, Any]] = {
    "correlated": {"is_flag": True, "help": "gradual, hybrid: let speed depend on ability."},
    "direction": {
        "type": click.Choice(["speededness", "learning"]),
        "help": "gradual: which way it changes.",
    },
    "person_rate": {"is_flag": True, "help": "harder-later: a rate for each examinee."},
    "classes": {"type": int, "help": "hybrid: how many.  [default: half the items]"},
    "chance": {
        "type": _parse_number_or_keyword,
        "metavar": "common|item|LEVEL",
        "help": "hybrid: success after the switch.  [default: common]",
    },
    "first_speeded": {
        "type": int,
        "help": "mixture-rasch: the first position affected.  [default: the last quarter]",
    },
}
model_options = combine_options(
    click.option(
        "--model",
        "family",
        type=click.Choice(list(FAMILIES), case_sensitive=False),
        default="gradual",
        show_default=True,
    ),
    click.option("--core", help="1pl, 1pl-g, 2pl, 2pl-g or 3pl.  [default: the model's own]"),
    *(click.option("--" + name.replace("_", "-"), **settings) for name, settings in _FAMILY_OPTIONS.items()),
    click.option(
        "--ability",
        type=click.Choice(["normal", "flexible"]),
        help="Its density. A flexible one can be skewed or have two modes.  [default: normal]",
    ),
    click.option("--shared-speed", is_flag=True, help="One speed population for all groups."),
)
threads_option = click.option("--threads", type=click.IntRange(1), help="[default: all cores]")
seed_option = click.option("--seed", type=click.IntRange(0), help="The same seed gives the same result.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for other programs.")


def _parse_sections(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str] | None:
    sections: dict[str, str] = {}
    for text in texts:
        name, _, items = (part.strip() for part in text.partition("="))
        if not (name and items):
            raise click.BadParameter(f"{text!r} is not NAME=ITEMS, such as verbal=q1:q20.")
        if name in sections:
            raise click.BadParameter(f"{name} is given twice. Give it once, with commas between its items.")
        sections[name] = items
    return sections or None


DESIGN_OPTION_NAMES = "order", "sections", "unscored", "constructed", "unanswered"
design_options = combine_options(
    click.option("--order", type=INPUT_PATH, help="A file of booklet, position, item and optional key."),
    click.option(
        "--sections",
        multiple=True,
        callback=_parse_sections,
        metavar="NAME=ITEMS",
        help="A separately timed section. Repeat it for each.",
    ),
    click.option("--unscored", help="Pilot items, which keep their positions and enter no estimate."),
    click.option("--constructed", help="Constructed-response items, which cannot be guessed."),
    click.option(
        "--unanswered",
        type=click.Choice(["wrong", "skip", "model"]),
        help="Blanks are wrong, left out, or a third outcome.  [default: wrong]",
    ),
)
data_options = combine_options(
    click.option(
        "--key", help="The right answers: a file with the columns item and key, or a string like ADCB."
    ),
    click.option("--id", help="The column that labels examinees."),
    click.option(
        "--items", help="The item columns: names, ranges first:last and patterns q*; -q7 drops one."
    ),
    click.option(
        "--cut",
        multiple=True,
        callback=lambda _context, _option, texts: ";".join(texts) or None,
        help="Scores strictly above this are right: 7.5, or by item q1:q5=7.5,q6=1.",
    ),
    click.option("--wrong", help="Codes of invalid answers, with commas between them."),
    click.option("--omitted", help="Codes of omitted items. Blank is omitted unless declared otherwise."),
    click.option("--not-reached", help="Codes of items that were not reached."),
    click.option("--not-presented", help='Codes of items that were not presented; "" is blank.'),
    click.option("--form", help="The column that names each examinee's booklet."),
    click.option("--group", help="The column that names each examinee's group."),
    click.option("--weights", help="The column of weights."),
    click.option(
        "--weight-kind",
        type=click.Choice(["frequency", "sampling"]),
        help="[default: frequency, if they are integers]",
    ),
    design_options,
    click.option("--by-position", is_flag=True, help="The columns are positions; --order names their items."),
    click.option("--answers", help="The column that holds each examinee's answers as one string."),
    click.option(
        "--long", metavar="ID,ITEM,RESPONSE[,POSITION]", help="The columns of a file in long format."
    ),
    click.option("--fields", help="The characters of a fixed-width file, as in id=1-5,answers=7-46."),
    click.option("--sheet", help="Of an Excel workbook: a name, or a number from 1."),
    click.option("--skip", type=click.IntRange(0), default=0, help="Lines to skip at the top of the file."),
    click.option("--encoding", default="utf-8-sig", help="Of the text files.  [default: UTF-8]"),
)
