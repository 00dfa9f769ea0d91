// Package consensus commits a spool's entries through a Raft group.
//
// Invariant: an entry is handed to Host.Apply only once a majority of the voters
// has synced it, and every member is handed the same entries in the same order.
//
// Raft itself is go.etcd.io/raft. This package gives it our log, and adds what it
// leaves to its user. A lone node runs a group of one, by the same path. A Group
// has no goroutine, timer or socket: its owner feeds it packets, ticks and
// proposals, and then calls Advance, which does the writing, sending and applying.
//
// # Elections
//
// Raft starts an election after 0.6 to 1.2 seconds without a leader. Nodes also ping
// each other, and when those pings show that the leader's node is down, its followers
// do not wait: they campaign in the order of the placement, 100 ms apart (timers.go).
// Pre-vote keeps a mistaken follower from unseating a leader that the others still
// hear, and a leader that hears from no majority steps down by itself.
//
// A new leader's log may end in entries of earlier terms. They commit with the empty
// entry that opens its own term, and it is LeaderReady once it has applied that one.
// What the owner does then is described in package replica, under Failover.
//
// # Sleep
//
// A node may run thousands of groups, most of them idle. Once every follower has the
// whole log and nothing has happened for a second, the leader marks a heartbeat as its
// last, and all members stop ticking. A proposal, a packet or any change among the
// nodes wakes them, so the pings between nodes stand in for their heartbeats.
//
// # Membership
//
// The catalog says on which nodes the group belongs: its Placement. The leader
// reconciles the membership with that, one change at a time (reconcile.go):
//
//  1. A node that should have a replica creates an empty one under a random id.
//     Hearing from no leader, that replica broadcasts a request to join.
//  2. The leader adds it as a learner, and sends it a snapshot.
//  3. Once the learner has caught up, the leader makes it a voter.
//  4. The leader removes the members that are no longer wanted, as long as the rest
//     make a majority. If it is one of them, it transfers the leadership first.
//  5. A removed replica hears from no leader, so it asks to join too. It is told
//     that it was removed, and only then does its node delete its files.
//
// A replica that has lost its files has also forgotten its votes, and must not vote
// again under its old id. It joins as a new member, and the old one is removed.
package consensus
