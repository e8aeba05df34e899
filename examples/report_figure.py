"""Draw the picture of `kdesample report` for the docs.

python examples/report_figure.py
"""

import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "kdesample"]
FIGURE = Path(__file__).parents[1] / "docs/figures/report.png"

rows = subprocess.check_output([*COMMAND, "sample", "penguins", "-n", "1000", "--seed", "0"])
subprocess.run([*COMMAND, "report", "penguins", "-", "--plot", FIGURE], input=rows, check=True)
