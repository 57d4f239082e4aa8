#!/bin/sh
# Runs the support agent's job with the nats command. Usage: refund.sh DATA_FOLDER/approver.json
set -eu
export NATS_CONTEXT="$1" NATS_TIMEOUT=1m

# A durable consumer gets every result from now on, even one that comes while nobody listens.
nats consumer add SKEIN_RESULTS refunds --pull --deliver new --filter skein.results.order-17-sh --defaults >/dev/null
next_result() { nats consumer next SKEIN_RESULTS refunds --raw; }

# The reply says that the goal is on disk.
nats request --raw skein.goals '{"id": "order-17-sh", "goal": "Refund order 17", "agent": "support", "labels": {"customer": "c42"}}' >&2

# The first result is the thread as it waits. With jq, this is .approvals[0].id.
approval=$(next_result | sed 's/.*"approvals":\[{"id":"\([^"]*\)".*/\1/')
nats request --raw skein.api.approval "{\"id\": \"$approval\", \"approve\": true, \"by\": \"refund.sh\"}" >/dev/null

next_result
nats consumer rm --force SKEIN_RESULTS refunds
