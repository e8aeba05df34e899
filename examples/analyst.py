"""An analyst's whole job: a messy file in, a synthetic one and its report out, and a model trained on that.

python examples/analyst.py [FOLDER]

It needs pandas and scikit-learn. The rows are the penguins that ship with kdesample.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import kdesample as ks

MEASUREMENTS = list(ks.datasets.PENGUIN_COLUMNS)


def save_as_sent(table, path):
    """As a European spreadsheet would: a title, semicolons, decimal commas, and a name on every row."""
    table = table.assign(
        observer_email=[f"observer{k}@example.org" for k in range(len(table))],
        island=table.island.where(table.index % 7 > 0, table.island.str.upper()),
    )
    body = table.to_csv(sep=";", decimal=",", na_rep="n/a", index=False)
    path.write_text(f"Pinguinzählung 2007 bis 2009\n\n{body}", encoding="cp1252")


def kdesample(line, folder):
    print(f"\n$ kdesample {line}", flush=True)
    subprocess.run([sys.executable, "-m", "kdesample", *line.split()], cwd=folder, check=True)


def accuracy(train, test):
    """Of telling the species from the measurements."""
    forest = RandomForestClassifier(random_state=0).fit(train[MEASUREMENTS], train.species)
    return forest.score(test[MEASUREMENTS], test.species)


def main(folder):
    penguins = pd.read_csv(ks.datasets.penguins_path())
    sent = penguins.sample(frac=0.7, random_state=0)
    held_out = penguins.drop(sent.index)
    save_as_sent(sent, folder / "sent.csv")

    kdesample("sample sent.csv --encoding cp1252 -n 1000 --seed 0 -o synthetic.xlsx", folder)
    kdesample("report sent.csv synthetic.xlsx --encoding cp1252 --check -o report.html", folder)

    synthetic = pd.read_excel(folder / "synthetic.xlsx", engine="calamine")
    scores = {"real": accuracy(sent, held_out), "synthetic": accuracy(synthetic, held_out)}
    print()
    for name, score in scores.items():
        print(
            f"A forest trained on the {name} rows gets {score:.0%} of {len(held_out)} unseen real ones right."
        )
    return scores


if __name__ == "__main__":
    place = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp())
    place.mkdir(exist_ok=True)
    main(place)
    print(f"The files are in {place}.")
