"""Runs the statistical verification. It exits with 1 if any stage misses a target."""

import argparse
import secrets
import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    "interval_coverage",
    "difficulty_error",
    "false_loss",
    "recovery",
    "samplers",
    "boundary",
    "p_speeded",
    "item_test_size",
    "check_size",
    "verdicts",
    "sweep",
)
STAGES = *SCRIPTS, "slow_tests"

parser = argparse.ArgumentParser(
    description=__doc__, epilog="Each stage but slow_tests is also a script with its own options."
)
parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES)
parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="Random by default.")
options = parser.parse_args()
failed_stages = []
for stage in options.only:
    print(f"\n## {stage}, seed {options.seed}\n", flush=True)
    directory = Path(__file__).parent
    script = [directory / f"{stage}.py", "--seed", str(options.seed)]
    arguments = script if stage in SCRIPTS else ["-m", "pytest", "-m", "slow", directory.parent / "tests"]
    if subprocess.run([sys.executable, *arguments], check=False).returncode:
        failed_stages.append(stage)
print(f"\nFailed: {', '.join(failed_stages)}." if failed_stages else "\nEvery target was met.")
sys.exit(bool(failed_stages))
