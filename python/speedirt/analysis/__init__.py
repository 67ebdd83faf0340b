"""The test for speededness, with effect sizes and corrected estimates."""

from speedirt.analysis.findings import Effect, Finding, Runs
from speedirt.analysis.procedure import analyze
from speedirt.analysis.result import Analysis

__all__ = ["Analysis", "Effect", "Finding", "Runs", "analyze"]
