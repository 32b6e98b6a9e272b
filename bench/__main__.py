"""Races runner beside its peers on the same work, and prints each figure with its target."""

import argparse
import compileall
import json
import os
import sys
import time
import traceback
from pathlib import Path

from bench import machine
from bench.figures import describe
from bench.lab import Lab
from bench.processes import ROOT
from bench.scenarios import DEFAULT, SCENARIOS


def parse():
    listing = "\n".join(f"  {name:<11} {scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        epilog=f"scenarios:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="the scenarios to run")
    parser.add_argument("--rounds", type=int, help="runs of each side (default 3, or 1 with --quick)")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to see that it all works")
    parser.add_argument("--json", type=Path, metavar="FILE", help="merge the results into this file")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in SCENARIOS]:
        parser.error(f"there is no scenario {unknown[0]!r}; choose from {', '.join(SCENARIOS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def prepare(lab):
    """Gives what we launch an ordinary Python, with its bytecode compiled, as an install would."""
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "RUNNER_DB"):
        os.environ.pop(name, None)
    # Killed workers leave temporary files, which then go with the lab's folder.
    os.environ.update(TMPDIR=lab.folder, PARALLEL_HOME=lab.folder, PYTHONPATH=str(ROOT))
    for folder in ("runner", "pool", "entrypoints", "bench"):
        compileall.compile_dir(ROOT / folder, quiet=1)


def run(name, lab):
    print(f"\n{name}: {SCENARIOS[name].__doc__}", flush=True)
    start = time.monotonic()
    result = {"rounds": lab.rounds, "quick": lab.quick, "figures": [], "error": None}
    try:
        for figure in SCENARIOS[name](lab):
            result["figures"].append(figure)
            print(describe(figure), flush=True)
    except Exception as error:
        traceback.print_exc()
        result["error"] = f"{type(error).__name__}: {error}"
    print(f"  {'FAILED after' if result['error'] else 'took'} {time.monotonic() - start:.0f} s", flush=True)
    return result


def merge(path, setting, results):
    earlier = json.loads(path.read_text())["scenarios"] if path.exists() else {}
    path.write_text(json.dumps({**setting, "scenarios": earlier | results}, indent=1) + "\n")


def main():
    options, results = parse(), {}
    with Lab(options.rounds or (1 if options.quick else 3), options.quick) as lab:
        prepare(lab)
        setting = {"machine": machine.machine(), "peers": machine.rivals()}
        for name, text in (setting["machine"] | setting["peers"]).items():
            print(f"{name:<14} {text}")
        for name in dict.fromkeys(options.names or DEFAULT):
            results[name] = run(name, lab)
            if options.json:
                merge(options.json, setting, results)
    verdicts = [figure["met"] for result in results.values() for figure in result["figures"]]
    failed = [name for name, result in results.items() if result["error"]]
    print(f"\n{verdicts.count(True)} targets met, {verdicts.count(False)} missed")
    if options.quick:
        print("With --quick the sizes are too small for these figures to mean anything.")
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
