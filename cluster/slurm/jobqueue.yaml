# One Slurm job of Dask workers. `--workers N` keeps N such jobs in the queue.
#
#   DASK_CONFIG=cluster/slurm dod serve --scheduler slurm --workers 4
jobqueue:
  slurm:
    cores: 2                  # a worker process for each
    memory: 3GB               # for the whole job
    walltime: "01:00:00"      # a job that ends is replaced, and its tasks are run again
    # queue: compute
    # account: my-project
    # interface: ib0          # the network between the login node and the compute nodes
    # shared-temp-directory: /scratch/me   # for the TLS keys; by default the current folder
    job-script-prologue:
      - export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
