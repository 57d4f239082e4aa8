#!/bin/sh
# Runs three nodes on this machine until Ctrl-C. It needs skein on the PATH.
set -eu
cd "$(dirname "$0")"
unset SKEIN_DATA # each node has a folder of its own
: "${SKEIN_CLUSTER_SECRET:=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')}"
export SKEIN_CLUSTER_SECRET

pids=
for name in n1 n2 n3; do
  skein node --config "$name.toml" &
  pids="$pids $!"
  echo "$name is process $!" >&2
done

# Ctrl-C reaches the nodes by itself, and a second signal would cut their actions off.
trap : INT
trap 'kill $pids 2>/dev/null || :' TERM
until wait; do :; done
