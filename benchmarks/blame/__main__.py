"""Scores attribution on real and on generated failures, beside rules that read nothing.

DEEDLOG_TEST_DATA=... python -m benchmarks.blame [--write]
"""

import argparse
import os
from pathlib import Path

from benchmarks.blame import cases, fitting, scoring
from deedlog_models.attribution.fault import ranker

_FIRST_SCORED_SEED = 100_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("DEEDLOG_TEST_DATA"))
    parser.add_argument("--runs", type=int, default=2000, help="How many to generate and score.")
    parser.add_argument("--write", action="store_true", help="Fit the weights that are shipped.")
    asked = parser.parse_args()
    if not asked.data or not (asked.data / "who-and-when").is_dir():
        parser.error("no runs found; give --data, or set DEEDLOG_TEST_DATA")

    if asked.write:  # a new feature needs a weight before any run can be searched
        fitting.write({name: weight for name, (weight, _) in fitting.PRIORS.items()})
    real = {
        "Who&When": (list(cases.teams(asked.data)), 1.0),
        "tau-bench": (list(cases.airline(asked.data, with_successes=False)), 0.5),
        "tau-bench with successes": (list(cases.airline(asked.data, with_successes=True)), 0.5),
    }
    # Planted faults are far easier than real ones, so they only test.
    labelled = [(case, share) for found, share in real.values() for case in found]
    if asked.write:
        fitting.write(fitting.fit(labelled))
        ranker.fitted.cache_clear()

    held_out = {}
    print("| Runs | Method | Agent | Step first | In three | Stated |\n|---|---|---|---|---|---|")
    for name, (found, _) in real.items():
        picks = {rule: list(map(pick, found)) for rule, pick in scoring.TRIVIAL.items()}
        picks["Deedlog, cross-validated"] = held_out[name] = scoring.cross_validate(found, labelled)
        for rule, chosen in picks.items():
            print(
                f"| {name} ({len(found)}) | {rule} | {' | '.join(scoring.rates(found, chosen))} |"
            )
    print("\n| Runs | First suspect | Cases | Right | Stated |\n|---|---|---|---|---|")
    for name, picked in held_out.items():
        for row in scoring.calibration(real[name][0], picked):
            print(f"| {name} | {' | '.join(row)} |")
    seeds = range(_FIRST_SCORED_SEED, _FIRST_SCORED_SEED + asked.runs)
    print("\n| Of | Share |\n|---|---|")
    for name, (count, of) in (scoring.generated(seeds) | scoring.airline(asked.data)).items():
        print(f"| {name} | {count:,} of {of:,} ({count / max(of, 1):.1%}) |")


if __name__ == "__main__":
    main()
