// Package natsconf owns how skein reaches NATS and who else may: the embedded
// server, the accounts of the node and of each role, their credentials, and
// the sample files that give a user's own servers the same accounts.
//
// It creates no stream and knows nothing of threads.
package natsconf
