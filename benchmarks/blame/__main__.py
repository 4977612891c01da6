"""Scores attribution on real and on generated failures, beside rules that read nothing.

DEEDLOG_TEST_DATA=... python -m benchmarks.blame [--write]
"""

import argparse
import os
from pathlib import Path

from benchmarks.blame import cases, fitting, scoring
from benchmarks.planted import generate

_FITTED_SEEDS = range(300)
_FIRST_SCORED_SEED = 100_000
_GENERATED_SHARE = 0.25  # planted faults are far easier than real ones


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("DEEDLOG_TEST_DATA"))
    parser.add_argument("--runs", type=int, default=2000, help="How many to generate and score.")
    parser.add_argument("--write", action="store_true", help="Fit the weights that are shipped.")
    asked = parser.parse_args()
    if not asked.data or not (asked.data / "who-and-when").is_dir():
        parser.error("no runs found; give --data, or set DEEDLOG_TEST_DATA")

    real = {
        "Who&When": (list(cases.teams(asked.data)), 1.0),
        "tau-bench": (list(cases.airline(asked.data, with_successes=False)), 0.5),
        "tau-bench with successes": (list(cases.airline(asked.data, with_successes=True)), 0.5),
    }
    made = (cases.planted(run) for run in map(generate, _FITTED_SEEDS) if run.fault)
    labelled = [(case, share) for found, share in real.values() for case in found]
    labelled += [(case, _GENERATED_SHARE) for case in made if case.inquiry.search]
    if asked.write:
        fitting.write(fitting.fit(labelled))

    print("| Runs | Method | Agent | Step first | In three | Stated |\n|---|---|---|---|---|---|")
    for name, (found, _) in real.items():
        picks = {rule: list(map(pick, found)) for rule, pick in scoring.TRIVIAL.items()}
        picks["Deedlog, cross-validated"] = scoring.cross_validate(found, labelled)
        for rule, chosen in picks.items():
            print(
                f"| {name} ({len(found)}) | {rule} | {' | '.join(scoring.rates(found, chosen))} |"
            )
    seeds = range(_FIRST_SCORED_SEED, _FIRST_SCORED_SEED + asked.runs)
    print("\n| Of | Share |\n|---|---|")
    for name, (count, of) in (scoring.generated(seeds) | scoring.airline(asked.data)).items():
        print(f"| {name} | {count:,} of {of:,} ({count / max(of, 1):.1%}) |")


if __name__ == "__main__":
    main()
