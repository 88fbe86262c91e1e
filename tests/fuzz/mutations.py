"""Inputs to start from, and changes to whole cells, rows, columns and tokens, which keep them readable."""

import re
from itertools import zip_longest

TABLES = [
    "run,T,solvent,time,y\na,50,THF,0,0\na,50,THF,1,<0.5\nb,70,MeCN,0,n.d.\nb,70,MeCN,1,2\n",
    "T,solvent,time,y\n50,THF,0,0\n50,THF,1,1\n70,MeCN,0,0\n70,MeCN,1,2\n",
    "A title\nT = 60;solvent: THF\n\ntime;y\nmin;µM\n0;0,5\n30;1.250,5\nMean;3\n",
    "T (K),330,340,350\nsolvent,THF,MeCN,THF\ntime,A1,A2,A3\n0:00:00,1,2,3\n1:30:00,3,4,5\n",
    "time,R1 y,R2 y\nT,50,60\nsolvent,THF,THF\n0,1,2\n1,3,4\n",
    "run\tT\tsolvent\t0\t1 h\t2 h\na\t50\tTHF\t1\t2\t3\nb\t60\tTHF\t1\t2\t3\n",
    'T,solvent,timestamp,response,value,state\n50,THF,31/01/2025 09:00,y,"1",done\n',
    "run,T,solvent,date,time,y\na,50,THF,2025-01-31,23:00:00,1\na,51,THF,2025-02-01,01:00:00,2\n",
    "Run 1\nT,50\nsolvent,THF\ntime,y\n0,1\n1,2\n\nRun 2\nT,60\nsolvent,THF\ntime,y\n0,1\n1,3\n",
]
CELLS = [
    *(
        "run",
        "batch",
        "well",
        "time",
        "t (min)",
        "time (mm:ss)",
        "clock time",
        "timestamp",
        "date",
        "T",
        "T (K)",
    ),
    *("achieved T", "initial y", "y", "y (µM)", "y [%]", "Y", "A1", "solvent", "block", "reactor", "state"),
    *(
        "response",
        "value",
        "THF",
        "thf",
        "failed",
        "running",
        "Total",
        "# note",
        "T = 70",
        "h",
        "(°C)",
        "Run 3",
    ),
    *(
        "",
        "",
        "-",
        "NA",
        "n.d.",
        "<0.1",
        ">2",
        "#DIV/0!",
        "inf",
        "true",
        '"a\nb"',
        '"',
        "'=1",
        "[1, 2]",
        "温度",
    ),
    *(
        "0",
        "1",
        "-1",
        "0.5",
        "0,5",
        "1,234",
        "1.234",
        "1 250",
        "1e308",
        "1e-320",
        "1e999",
        "9" * 30,
        "５０",
        "٣",
    ),
    *("50 °C", "12%", "90 min", "1:30", "09:15:00", "1 days 02:00:00", "45700.5", "1738314000", "01/02/2025"),
    *("2025-01-31", "2025-01-31T09:00:00+01:00", "9999-12-31 23:59", "31.01.25 9:00", "Jan 31 2025 9:00 PM"),
]
SEPARATORS = ",;\t| "

FORMULAS = ["x ^ 2 + `A mol/L` <= exp(-x) / 3", "1 if x > 0 and not x == 2 else max(x, 1e3)"]
EQUATIONS = ["A + 2 B <=> C", "A -> 0.5 B + C\n0.4 * A / (0.5 + A)"]
TOKENS = [
    *(
        "x",
        "A",
        "B",
        "A mol/L",
        "`a b`",
        "'",
        "time",
        "lambda",
        "温度",
        "0",
        "2",
        "0.5",
        "1e308",
        "1e-320",
        "1e999",
    ),
    *("+", "-", "*", "/", "^", "**", "<", "<=", "==", "!=", "≤", "->", "<=>", "(", ")", ",", "\n", ""),
    *(
        "and",
        "or",
        "not",
        "if",
        "else",
        "exp(A)",
        "log(0)",
        "min(x, A)",
        "max()",
        "sqrt(-1)",
        "(A + B)",
        "* A",
    ),
]


def mutated_table(text, rng):
    separator = max(SEPARATORS[:3], key=text.count)
    rows = [line.split(separator) for line in text.splitlines()] or [[]]
    change = rng.random()
    if change < 0.6:
        _edit(rng.choice(rows), rng.choice(CELLS), rng)
    elif change < 0.75:
        _edit(rows, rng.choices(CELLS, k=rng.randrange(4)), rng)
    elif change < 0.95:
        columns = list(zip_longest(*rows, fillvalue=""))
        _edit(columns, [rng.choice(CELLS), *rng.choices(rng.sample(CELLS, 2), k=len(rows) - 1)], rng)
        rows = list(zip(*columns, strict=True))
    else:
        separator = rng.choice(SEPARATORS)
    return "".join(separator.join(row) + "\n" for row in rows)


def mutated_formula(text, rng):
    tokens = re.findall(r"`[^`]*`|[\w.]+|[-<=>*!]+|[^ ]", text)
    _edit(tokens, rng.choice(TOKENS), rng)
    return " ".join(tokens)


def _edit(items, new, rng):
    """Replace one of the items, or insert, delete or copy one."""
    at = rng.randrange(len(items) or 1)
    old, other = items[at : at + 1], [rng.choice(items or [new])]
    items[at : at + 1] = rng.choice([[new], [new], [new], [new, *old], [], other, other + old])
