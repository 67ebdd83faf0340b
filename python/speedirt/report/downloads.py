"""The methods section, and the tables embedded in the page as files."""

import platform
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
import numpy as np
import pandas as pd

from speedirt.data.export import write_table
from speedirt.report.blocks import Block, Bullets, Download, Heading, Text
from speedirt.report.context import ReportContext

_MAX_ROW_COUNT = 10_000  # of an embedded table


def build_methods(context: ReportContext) -> Iterator[Block]:
    yield Text(context.analysis.methods)
    yield Heading("The data")
    yield Bullets(context.analysis.data.summary().splitlines())
    libraries = {"NumPy": np, "pandas": pd, "matplotlib": matplotlib}
    versions = ", ".join(f"{name} {library.__version__}" for name, library in libraries.items())
    yield Text(f"This page was made with Python {platform.python_version()}, {versions}.", note=True)


def build_downloads(context: ReportContext) -> Iterator[Block]:
    tables = context.analysis.tables() | context.tables
    with TemporaryDirectory() as directory:
        path = Path(directory) / "file"
        context.analysis.to_json(path)
        yield Download("findings.json", "application/json", path.read_bytes())
        for name, frame in tables.items():
            if len(frame) <= _MAX_ROW_COUNT:
                write_table(frame.round(4) if name in ("examinees", "person_fit") else frame, path)
                yield Download(f"{name}.csv", "text/csv", path.read_bytes())
    if len(tables["examinees"]) > _MAX_ROW_COUNT:
        yield Text(
            "The table of all examinees is too long for this page. "
            "speedirt analyze --tables FOLDER writes it, as does to_csv(folder) in Python.",
            note=True,
        )
    else:
        yield Text(
            "These files are inside the page. Whoever has it has every examinee's ID and score.", note=True
        )
