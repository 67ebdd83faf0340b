"""The order of the report's sections, and the rendering of its template."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain, groupby

import jinja2

from speedirt.analysis import Analysis
from speedirt.checks import WhatIf
from speedirt.report import diagnostics, downloads, estimates, scenarios, verdict
from speedirt.report.blocks import Block, Failure, Figure, collect_blocks
from speedirt.report.context import ReportContext

# Keyed by the description that the page shows if the builder raises.
Builders = Mapping[str, Callable[[ReportContext], Iterable[Block]]]

_HEADER: dict[str, Builders] = {
    "effect": {"The size of the effect": verdict.build_effect},
    "picture": {"The main figure": verdict.build_main_figure},
    "facts": {"The key figures": verdict.build_key_facts},
}
_SECTIONS: dict[str, Builders] = {
    "Reasons": {
        "The reasons": verdict.build_reasons,
        "The evidence": verdict.build_evidence,
        "Completion": verdict.build_completion,
        "The caveats": verdict.build_caveats,
    },
    "What could be done": {"The effect of more time or fewer items": scenarios.build_scenarios},
    "Items": {"The item parameters": estimates.build_items},
    "Examinees": {
        "The examinees": estimates.build_examinees,
        "The pass rates": estimates.build_passing,
        "The groups": estimates.build_groups,
    },
    "Models": {
        "The comparison of models": estimates.build_models,
        "The populations": estimates.build_populations,
    },
    "Checks": {
        "The checks": diagnostics.build_introduction,
        "Item fit": diagnostics.build_item_fit,
        "The item curves": diagnostics.build_item_curves,
        "The odds ratios": diagnostics.build_odds_ratios,
        "Person fit": diagnostics.build_person_fit,
        "Precision": diagnostics.build_precision,
    },
    "Methods": {"The methods": downloads.build_methods},
    "Downloads": {"The files": downloads.build_downloads},
}


def render(
    analysis: Analysis, *, title: str = "", what_if: WhatIf | None = None, threads: int | None = None
) -> str:
    """Render the report of an analysis.

    Args:
        analysis: The result of `analyze`.
        title: The name of the test.
        what_if: A scenario from `analysis.what_if`, to replace the two default scenarios of a speeded test.
        threads: The thread count for the checks of fit. By default, all cores.

    Returns:
        A self-contained HTML document.
    """
    context = ReportContext(analysis, what_if, threads)

    def build_blocks(builders: Builders) -> list[Block]:
        groups = (collect_blocks(name, partial(build, context)) for name, build in builders.items())
        return list(chain.from_iterable(groups))

    header = {name: build_blocks(builders) for name, builders in _HEADER.items()}
    sections = {name: build_blocks(builders) for name, builders in _SECTIONS.items()}
    # The header's figure is not repeated in a section.
    repeated = {block.title for block in header["picture"] if isinstance(block, Figure)}
    sections = {
        name: [block for block in blocks if not (isinstance(block, Figure) and block.title in repeated)]
        for name, blocks in sections.items()
        if blocks
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("speedirt.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda content: b64encode(content).decode(),
        "group_by_type": lambda blocks: [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)],
    }
    return environment.get_template("report.html").render(
        title=title,
        verdict=analysis.verdict,
        headline=verdict.HEADLINES[analysis.verdict],
        scope=verdict.describe_scope(analysis),
        header=header,
        sections=sections,
        failure_count=sum(isinstance(b, Failure) for blocks in (header | sections).values() for b in blocks),
    )
