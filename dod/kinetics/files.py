"""Networks and their conditions, from the files that the command line and jobs are given."""

from pathlib import Path
from typing import TYPE_CHECKING

from dod.kinetics.network import Network
from dod.spec.description import read_settings

if TYPE_CHECKING:
    import pandas as pd


def read_network(path: Path) -> Network:
    """SBML, or TOML or JSON that holds a study, a `[mechanism]` table, or that table's keys alone."""
    if path.suffix.lower() in (".xml", ".sbml"):
        return Network.from_sbml(path)
    content = read_settings(path)
    keys = content if isinstance(content, dict) else {}
    return Network.from_spec(content) if "factors" in keys else Network(keys.get("mechanism", content))


def read_conditions_table(path: Path, network: Network) -> "pd.DataFrame":
    """A row for each run. A study's factors are converted to its units; other inputs are taken as written."""
    import pandas as pd

    from dod.storage.tables import read_conditions, read_table
    from dod.storage.tables.headers import plain_name
    from dod.storage.tables.notes import log_notes

    table = read_table(path)
    log_notes(table.notes)
    if network.spec:
        frame = pd.DataFrame(read_conditions(path, network.spec))
        own = [name for name in network.inputs if name in table.headers and name not in frame]
        return frame.assign(**{name: table.numbers(name) for name in own})
    # By exact name, since `K1` and `k1` may well be two constants.
    names = {header: header if header in network.inputs else plain_name(header) for header in table.headers}
    return pd.DataFrame(
        {
            name: table.numbers(header) if name in network.inputs else table.frame[header]
            for header, name in names.items()
        }
    )
