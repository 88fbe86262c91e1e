"""Fuzzes the parsers with atheris. Whatever the input, they return or raise one of our own errors.

    python tests/fuzz/fuzz.py tables|formulas|equations -max_total_time=30

Other arguments go to libFuzzer. atheris is not among the test dependencies: install it first.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dod"]):
    from dod.errors import DodError
    from dod.kinetics import Network
    from dod.spec import load_spec
    from dod.spec.formula import parse
    from dod.storage.tables import Upload, infer_spec, read_runs

SPEC = load_spec(
    {
        "name": "fuzz",
        "time": {"end": 2, "unit": "h"},
        "factors": {"T": {"low": 50, "high": 90, "unit": "degC"}, "solvent": {"levels": ["THF", "MeCN"]}},
        "responses": {"y": {"unit": "mM"}},
    }
)


def tables(content):
    upload = Upload("fuzz.csv", content)
    with suppress(DodError):
        for run in read_runs(upload, SPEC).runs:
            times = run.data.get("time", [])
            assert times == sorted(times) and all(len(values) == len(times) for values in run.data.values())
    with suppress(DodError):
        infer_spec(read_runs(upload), "fuzz")


def formulas(content):
    with suppress(DodError):
        formula = parse(content.decode("utf-8", "replace"), ["x", "A mol/L"])
        formula.evaluate(dict.fromkeys(formula.names, 0.5))


def equations(content):
    equation, _, rate = content.decode("utf-8", "replace").partition("\n")
    with suppress(DodError):
        Network(
            {
                "initial": {"A": 1},
                "reactions": [{"equation": equation} | ({"rate": rate} if rate else {"k": 1})],
            }
        )


# For each target: the function, inputs to start from, and words to splice in.
TARGETS = {
    "tables": (
        tables,
        [
            "run,T,solvent,time,y\na,50,THF,0,0\na,50,THF,1,<0.5\nb,70,MeCN,0,n.d.\nb,70,MeCN,1,2\n",
            "A title\nT = 60;solvent: THF\n\ntime;y\nmin;µM\n0;0,5\n30;1.250,5\nMean;3\n",
            "T (K),330,340\nsolvent,THF,MeCN\ntime,A1,A2\n0:00:00,1,2\n1:30:00,3,4\n",
            "run\tT\tsolvent\t0\t1 h\t2 h\na\t50\tTHF\t1\t2\t3\nb\t60\tTHF\t1\t2\t3\n",
            'T,solvent,timestamp,response,value,state\n50,THF,31/01/2025 09:00,y,"1",done\n',
        ],
        [
            "run",
            "time",
            "date",
            "achieved T",
            "block",
            "(min)",
            "[°C]",
            "n.d.",
            "1e999",
            "2025-01-31 ",
            "1:30",
            "# ",
        ],
    ),
    "formulas": (
        formulas,
        ["x ^ 2 + `A mol/L` <= exp(-x) / 3", "1 if x > 0 and not x == 2 else max(x, 1e3)"],
        ["**", "log(", " if ", " else ", " or ", "A mol/L", "1e308", "lambda"],
    ),
    "equations": (
        equations,
        ["A + 2 B <=> C", "A -> 0.5 B + C\n0.4 * A / (0.5 + A)"],
        ["->", "<=>", " + ", "1e308 ", "`", "exp("],
    ),
}


def main():
    if sys.argv[1:2] not in ([name] for name in TARGETS):
        sys.exit(__doc__)
    target, seeds, words = TARGETS[sys.argv[1]]
    scratch = Path(
        tempfile.mkdtemp(prefix="dod-fuzz-")
    )  # libFuzzer exits by itself, and leaves its finds here
    (scratch / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (scratch / "corpus" / str(number)).write_text(seed, encoding="utf-8")
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (scratch / "words").write_text("".join(f'"{word}"\n' for word in escaped), encoding="ascii")
    options = [f"-dict={scratch / 'words'}", f"-artifact_prefix={scratch}/", "-max_len=600", "-timeout=20"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[2:], str(scratch / "corpus")], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
