#!/bin/sh
# Starts Dask workers with TLS, one for each core unless COUNT is given. dod must be installed here too.
# Workers exit when their scheduler does, so run this under a supervisor: see dod-worker.service.
# Usage: worker.sh KEYS tls://HOST:PORT [COUNT]
set -eu
export DASK_CONFIG="$1" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
exec dask worker "$2" --nworkers "${3:-$(nproc)}" --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:0
