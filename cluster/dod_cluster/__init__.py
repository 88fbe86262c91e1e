"""Start or join a Dask cluster, and run long work as jobs.

clusters.py   a cluster on this machine, through slurm.py, or elsewhere
link.py       how a process reaches it; addresses.py says when that needs TLS, and keys.py makes the keys
host.py       the server's cluster, in a process of its own
children.py   processes that never outlive their parent
folder.py     the data folder of studies, sensors and jobs
jobs/         recording, running and resuming jobs
kinds/        what a job can do, a module for each
"""
