"""Bias, and the coverage of 95% intervals, pooled by kind of parameter."""

from collections.abc import Iterator

import numpy as np

import speedirt as si
from designs import EXAMS
from tables import MAX_Z, Row, compute_binomial_se, parse_options, print_and_exit

MAX_STANDARDIZED_BIAS = 0.25  # a bias, in SDs of the estimate. It would lower coverage by 0.7 points.
CLASS_TRAITS = "switch_point", "speeded_class"  # have probabilities rather than intervals


def generate_rows() -> Iterator[Row]:
    options = parse_options(__doc__, 200)
    for name, (truth, examinee_count) in EXAMS.items():
        if options.only not in name:
            continue
        study = si.study(
            {name: truth},
            examinee_count,
            truth.model,
            replications=options.replications,
            abilities=True,
            seed=options.seed,
            threads=options.threads,
        )
        counts = study.counts.iloc[0]
        summary = f"{counts['converged']} of {counts['replications']} converged"
        yield [f"**{name}**", summary, "", "", "", "", ""], counts["failed"] == 0
        errors = study.estimates.eval("estimate - true").groupby(study.estimates["kind"])
        for row in study.by_kind[~study.by_kind["kind"].isin(CLASS_TRAITS)].itertuples():
            sd = np.sqrt(row.rmse**2 - row.bias**2)
            is_unbiased = abs(row.bias) <= max(MAX_STANDARDIZED_BIAS * sd, MAX_Z * row.bias_mcse)
            # A missing interval does not cover. With one interval per data set, the error is binomial.
            coverage = row.coverage * row.with_interval
            is_scalar = row.kind in errors.groups and errors.size()[row.kind] <= options.replications
            error = compute_binomial_se(0.95, row.replications) if is_scalar else row.coverage_mcse
            median = f"{errors.median()[row.kind]:.3f}" if row.kind in errors.groups else ""
            cells = [
                f"`{row.kind}`",
                f"{row.bias:.3f} ± {row.bias_mcse:.3f}" + ("" if is_unbiased else " (material)"),
                median,
                f"{row.rmse:.3f}",
                f"{100 * coverage:.2f} ± {100 * error:.2f}",
                f"{100 * (1 - row.with_interval):.1f}" if row.with_interval < 1 else "",
            ]
            yield ["", *cells], is_unbiased and abs(coverage - 0.95) <= MAX_Z * error


if __name__ == "__main__":
    print_and_exit(
        ["Exam", "Kind", "Bias", "Median error", "RMSE", "Coverage, %", "No interval, %"], generate_rows()
    )
