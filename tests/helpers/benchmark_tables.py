"""Runs a script of benchmarks/, and reads the table that it prints."""

import os
import subprocess
import sys

from folders import ROOT

BENCHMARKS = ROOT / "benchmarks"


def run(script, *arguments):
    command = [sys.executable, BENCHMARKS / script, *arguments]
    output = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert output.returncode == 0, output.stderr
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.stdout.splitlines() if "|" in line][2:]
