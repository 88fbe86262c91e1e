from .network import Network as Network
from .sweeps.cube import sweep as sweep
