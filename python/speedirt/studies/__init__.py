"""Simulation studies. docs/studies.md describes them."""

from speedirt.studies.result import Study
from speedirt.studies.run import study

__all__ = ["Study", "study"]
