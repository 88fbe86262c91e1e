#!/bin/sh
# Starts a Dask scheduler with TLS. Its dashboard has no login, so it stays on loopback: reach it by ssh -L.
# Usage: scheduler.sh KEYS HOST [PORT]    KEYS comes from `dod keys KEYS`; HOST is this machine's address.
set -eu
export DASK_CONFIG="$1"
export DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH=0  # or it keeps the last 1,000 tasks of each worker, data and all
exec dask scheduler --protocol tls --host "$2" --port "${3:-8786}" --dashboard-address "${DASHBOARD:-127.0.0.1:8787}"
