#!/bin/sh
# The loop of reactor.py with curl and jq: sh reactor.sh http://localhost:8000 R1
set -eu
study="$1/v1/studies/first-order"

call() {
  curl --silent --show-error --fail --retry 10 --retry-connrefused \
    --header "Authorization: Bearer ${DOD_TOKEN:-}" --header "Content-Type: application/json" "$@"
}

# Both POSTs are safe to repeat: a reactor gets its open run back, and a value sent twice counts once.
while status=$(call "$study/status") && [ "$(echo "$status" | jq .stop)" = false ]; do
  run=$(call "$study/proposals" --data "{\"reactors\": [\"$2\"]}")
  id=$(echo "$run" | jq --raw-output '.runs[0].id')
  # A simulated assay. Put the calls to your own equipment here.
  report=$(echo "$run" | jq '.runs[0]
    | (10 * .conditions.catalyst * pow(2; (.conditions.temperature - 70) / 20)) as $rate
    | {data: {time: .sample_times, product: [.sample_times[] | 1 - (-$rate * . | exp)]}, done: true}')
  call "$study/runs/$id/measurements" --data "$report" | jq --compact-output
done
echo "$status" | jq --exit-status --raw-output .message
