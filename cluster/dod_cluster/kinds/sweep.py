"""The job that simulates many runs of a network into a zarr cube."""

from pathlib import Path

from pydantic import Field

from dod.errors import InputError
from dod.kinetics import Network
from dod.kinetics.sweeps.cube import Sweep, sweep
from dod.kinetics.sweeps.plan import SweepSettings
from dod.spec.mechanism import Mechanism
from dod.spec.names import MAX_NAME
from dod_cluster.kinds import Kind, Workspace

CUBE = "cube.zarr"


class SweepRequest(SweepSettings):
    """The network is a `mechanism`, a `study`'s mechanism, or the file `sbml`."""

    mechanism: Mechanism | None = None
    study: str | None = Field(None, max_length=MAX_NAME)


def run(request: SweepRequest, workspace: Workspace) -> Sweep:
    from dod.kinetics.files import read_conditions_table

    network, table = _network(request, workspace), workspace.inputs.get("conditions")
    conditions = read_conditions_table(table, network) if table else None
    settings = request.model_dump(exclude={"mechanism", "study"})
    done = sweep(network, workspace.folder / CUBE, conditions, **settings)
    return done.model_copy(update={"path": Path(CUBE)})


def _network(request: SweepRequest, workspace: Workspace) -> Network:
    from dod import Study

    match request.mechanism, request.study, workspace.inputs.get("sbml"):
        case Mechanism() as mechanism, None, None:
            return Network(mechanism)
        case None, str(name), None:
            with Study.open(workspace.data.study(name)) as study:
                return Network.from_spec(study.spec)
        case None, None, Path() as file:
            return Network.from_sbml(file)
    raise InputError("Give exactly one of `mechanism`, `study` and the file `sbml`.")


KIND = Kind(
    f"Simulate many runs of a reaction network. Leaves {CUBE}.",
    SweepRequest,
    run,
    optional_inputs=("sbml", "conditions"),
)
