"""Write the manual's tables, and the README's figures and chart, from results.json.

python benchmarks/manual.py                            # only write
python benchmarks/manual.py --data FOLDER              # measure every case of cases.py first
python benchmarks/manual.py --data FOLDER svc sector   # measure only these tables and cases first
"""

import argparse
import json
import math
import re
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import workloads
from cases import TABLES, Contest, Script
from compare import describe_machine, run_contestant
from contestants import DEFAULTS, OURS, installed
from measure import clean_environment

HERE = Path(__file__).resolve().parent
PAGES = "README.md", "docs/benchmarks.md", "docs/which-model.md", "docs/dask.md"
TEST_ROWS = 10_000
PEER_CACHE_MB = 2000
# A peer also gets sparse data made dense, if it has at most this many features.
MOST_DENSE_FEATURES = 1000
# A peer is stopped once its fit has taken this many times as long as the fastest peer's, plus a second.
PATIENCE = 1.5
LONGEST_FIT_SECONDS = 600
# Two models agree if their test scores are this close.
SAME_SCORE = 0.002

COLUMNS = "data", "shape", "settings", "fit", "predict", "fit, s", "fastest peer", "added MB (peer)"
HEADER = f"| {' | '.join(COLUMNS)} |\n|---|---|---|--:|--:|--:|---|--:|"


def load(case, folder):
    if case.test:
        X, y, X_test, y_test = workloads.load(folder / case.train, folder / case.test)
    else:
        X, y = workloads.read_together(folder / case.train)[0]
        kept = np.flatnonzero(np.isin(y, case.classes or y))
        X, y, X_test, y_test = workloads.split(X[kept], y[kept], case.rows)
    whole = workloads.Workload(X, y, X_test[:TEST_ROWS], y_test[:TEST_ROWS])
    return workloads.prepare_for(case.model, whole, None, case.layout, case.float32, case.standardize)


def run_peers(case, workload, parameters):
    """Return the result of each peer that kept up, in each set-up that can be its fastest."""
    cached = parameters | {"cache_size": PEER_CACHE_MB} if "tol" in parameters else parameters
    # The peers go from the likeliest winner, so that the others can be stopped early.
    entries = [(library, cached, workload) for library in installed(case.model)[::-1] if library != OURS]
    if "intelex" in installed(case.model):
        entries.insert(1, ("intelex", parameters, workload))
        if case.layout == "sparse" and workload.X.shape[1] <= MOST_DENSE_FEATURES:
            entries.insert(0, ("intelex", cached, workloads.prepare(workload, layout="dense")))
    results, patience = [], LONGEST_FIT_SECONDS
    for library, *job in entries:
        if not (result := run_contestant(case.name, library, case.model, *job, patience, judge=False)).failure:
            results.append(result)
            patience = min(patience, PATIENCE * result.fit + 1)
    return results


def measure_contest(case, folder):
    workload, parameters = load(case, folder), DEFAULTS[case.model] | case.parameters
    peers = run_peers(case, workload, parameters)

    def run_ours(judge=False, **changes):
        job = case.model, parameters | changes, workload, LONGEST_FIT_SECONDS
        return run_contestant(case.name, OURS, *job, judge=judge)

    ours = run_ours(judge=True)
    if ours.failure or not peers:
        raise RuntimeError(ours.failure or "no peer finished")
    if not any(abs(ours.score - peer.score) <= SAME_SCORE for peer in peers):
        raise RuntimeError(f"our score is {ours.score:.4f}, but {peers[0].contestant}'s is {peers[0].score:.4f}")
    if not ours.gap <= 1.2 * parameters.get("tol", 1e-8):
        raise RuntimeError(f"our gap is {ours.gap:.1e}")
    fastest, predict = min(peers, key=lambda peer: peer.fit), min(peer.predict for peer in peers)
    figures = {"shape": workload.X.shape, "fit": fastest.fit / ours.fit, "predict": predict / ours.predict}
    figures |= {"seconds": ours.fit, "peer": fastest.contestant, "mb": ours.added_mb, "peer_mb": fastest.added_mb}
    if case.threads:
        figures["threads"] = run_ours(n_jobs=1).fit / ours.fit
    return {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in figures.items()}


def measure_script(case, folder):
    script, *arguments = case.command.split()
    command = [sys.executable, "-X", "utf8", HERE / script, *arguments]
    done = subprocess.run(command, cwd=folder, env=clean_environment(), stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(f"{script} ended with status {done.returncode}")
    return {"output": done.stdout.strip().splitlines()}


def describe_settings(case):
    def text(value):
        is_reciprocal = len(f"{value:g}") > 8 and math.isclose(1 / value, round(1 / value))
        return f"1/{1 / value:.0f}" if is_reciprocal else f"{value:g}".replace("e-0", "e-")

    words = [case.note, "sparse" * (case.layout == "sparse"), "float32" * case.float32]
    words += ["standardised" * case.standardize]
    words += [value if name == "kernel" else f"{name}={text(value)}" for name, value in case.parameters.items()]
    return ", ".join(filter(None, words))


def contest_row(case, figures):
    seconds = float(f"{figures['seconds']:.2g}")
    cells = [case.name, "{:,} x {:,}".format(*figures["shape"]), describe_settings(case)]
    cells += [f"{figures['fit']:.1f}x", f"{figures['predict']:.1f}x", f"{seconds:g}"]
    cells += [figures["peer"], f"{figures['mb']:.0f} ({figures['peer_mb']:.0f})"]
    return f"| {' | '.join(cells)} |"


def rounded_cell(result, row_start, column):
    """Return a number from a table that a script printed. Columns count from 1."""
    row = next(line for line in result["output"] if line.startswith(row_start))
    return f"{float(row.split('|')[column]):.0f}"


def make_blocks(results):
    """Return the text of each generated part of the pages, by name."""
    blocks = {}
    for table, cases in TABLES.items():
        measured = [(case, results[case.name]) for case in cases if case.name in results]
        if isinstance(cases[0], Script):
            parts = ["\n".join([f"`python benchmarks/{case.command}`\n", *found["output"]]) for case, found in measured]
            blocks[table] = "\n" + "\n\n".join(parts) + "\n"
        elif measured:
            blocks[table] = "\n".join(["", HEADER, *(contest_row(*pair) for pair in measured), ""])
            for phase in "fit", "predict":
                blocks[f"{table}-{phase}"] = f"{geometric_mean(found[phase] for _, found in measured):.1f}"
    for phase in "fit", "predict":
        blocks[f"svc-least-{phase}"] = f"{min(results[case.name][phase] for case in TABLES['svc']):.1f}"
    blocks["one-row"] = rounded_cell(results["small-calls"], "| predict one row", 2)
    blocks["all-covtype"] = rounded_cell(results["covtype"], "| 2 | 464,810", 4)
    gains = {name: found["threads"] for name, found in results.items() if "threads" in found}
    rows = [f"| {name} | {gains[name]:.2f}x |" for name in sorted(gains, key=gains.get, reverse=True)]
    blocks["threads"] = "\n".join(["", "| case | speed over one thread |\n|---|--:|", *rows, ""])
    by_machine = {}
    for name, found in results.items():
        by_machine.setdefault(found["machine"], []).append(name)
    usual, *others = sorted(by_machine, key=lambda machine: -len(by_machine[machine]))
    exceptions = [f"- For {', '.join(by_machine[machine])}: {machine}." for machine in others]
    blocks["machines"] = "\n".join(["", f"- {usual}.", *exceptions, ""])
    return blocks


def fill(page, blocks):
    """Replace what stands between each ``<!-- name -->`` and the next ``<!-- end -->``."""

    def replace(match):
        text = blocks[match[1]]
        return f"<!-- {match[1]} -->" + (f"\n{text}\n" if "\n" in text else text) + "<!-- end -->"

    return re.sub(r"<!-- ([\w-]+) -->.*?<!-- end -->", replace, page, flags=re.S)


def draw_chart(results, path):
    from matplotlib.figure import Figure

    names = [case.name for case in TABLES["svc"]][::-1]
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    for axes, phase in zip(figure.subplots(1, 2, sharey=True), ("fit", "predict"), strict=True):
        bars = axes.barh(names, [results[name][phase] for name in names], color="#2a6f97")
        axes.bar_label(bars, fmt="%.1fx", padding=3)
        axes.axvline(1, color="#c1121f", linewidth=1)
        axes.set(title=f"SVC {phase}", xticks=[], xmargin=0.15)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("Speed over the fastest of LIBSVM, scikit-learn and scikit-learn-intelex (red line)", size=10)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a table or a case (default: all)")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="measure on the data sets in this folder")
    parser.add_argument("--root", type=Path, default=HERE.parent, help="of the files to rewrite (default: this clone)")
    options = parser.parse_args()
    cases = {case.name: (table, case) for table, listed in TABLES.items() for case in listed}
    if set(options.names) - {*cases, *TABLES} or (options.names and not options.data):
        parser.error(f"names need --data, and must be among {', '.join([*TABLES, *cases])}")
    store, failures = options.root / "benchmarks" / "results.json", []
    results = {name: found for name, found in json.loads(store.read_text("utf-8")).items() if name in cases}
    for name, (table, case) in cases.items() if options.data else ():
        if options.names and not {name, table} & set(options.names):
            continue
        try:
            figures = (measure_contest if isinstance(case, Contest) else measure_script)(case, options.data)
        except (OSError, RuntimeError) as error:
            failures.append(f"{name} keeps its old figures: {error}")
            continue
        results[name] = {"machine": describe_machine(), **figures}
        store.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", "utf-8")
    for page in (options.root / name for name in PAGES):
        page.write_text(fill(page.read_text("utf-8"), make_blocks(results)), "utf-8")
    draw_chart(results, options.root / "docs" / "images" / "speed.png")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
