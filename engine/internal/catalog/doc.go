// Package catalog keeps a cluster's accounts, plans, keys, spools and nodes, and
// the rules among them.
//
// The catalog is a spool of its own, in which each record is a property of an
// empty queue. So every change is an entry in a log, with the checkpoints,
// recovery and Raft group that any spool has. Every node has a replica of it.
//
// To read it, a node passes that replica's committed entries through a [Feed],
// and applies the updates to its [Snapshot]. A snapshot never changes, so its
// readers take no lock.
//
// To write it, any node builds a [Change] on its latest snapshot and sends that to
// the catalog's primary. Each change raises a version by one, and the primary takes
// only the change that has the next version. So a change that was built on a stale
// snapshot is never stored, and its node builds it again.
package catalog
