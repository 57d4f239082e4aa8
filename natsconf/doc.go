// Package natsconf owns how skein reaches NATS and who else may: the embedded
// server, the accounts of the node and of each role, their credentials, and
// the sample files that give a user's own servers the same accounts. It keeps the
// embedded server healthy: it restarts it after a failed write, bounds what waits
// for slow clients and, in a cluster, checks and repairs the node's replicas.
//
// It creates no stream and knows nothing of threads.
package natsconf
