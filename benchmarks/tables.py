"""Reading a simulated million-row table, beside pandas told exactly how it is spelled."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import print_table, timed
from dod.storage.tables import Upload, read_runs, read_table

RUNS = SAMPLES = 1000


def simulated() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    runs = {
        "run": [f"r{run}" for run in range(RUNS)],
        "temperature": rng.uniform(50, 90, RUNS).round(1),
        "solvent": rng.choice(["THF", "MeCN"], RUNS),
    }
    frame = pd.DataFrame(runs).merge(pd.DataFrame({"time": np.arange(SAMPLES) / 4}), how="cross")
    return frame.assign(a=rng.random(len(frame)).round(5), b=rng.random(len(frame)).round(5))


def row(name: str, content: bytes, **spelling: object) -> list[object]:
    upload = Upload("runs.csv", content)
    return [
        name,
        timed(lambda: pd.read_csv(io.BytesIO(content), **spelling))[0],
        timed(lambda: read_table(upload))[0],
        timed(lambda: read_runs(upload, factors="temperature,solvent", responses="a,b"))[0],
    ]


def main() -> None:
    file = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(simulated()), file, pyarrow.csv.WriteOptions(quoting_style="none"))
    clean = file.getvalue()
    kept = b"A title\n" + clean.translate(bytes.maketrans(b",.", b";,")) + b"r1;;;300;n.d.;<0,05\n"
    spelling = {"sep": ";", "decimal": ",", "skiprows": 1, "na_values": ["n.d.", "<0,05"]}
    print_table(
        ["1,000,000 rows, 6 columns", "pandas.read_csv (s)", "read_table (s)", "read_runs (s)"],
        [row("clean CSV", clean), row("title, semicolons, decimal commas, n.d.", kept, **spelling)],
    )


if __name__ == "__main__":
    main()
