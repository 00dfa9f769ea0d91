// Package store keeps one replica of a spool on one node's disk.
//
// Invariant: either of the last two checkpoints, with the log after it, gives the whole
// state and every live payload. A file is removed only when neither needs it. On a nearly
// full disk, and after a snapshot is installed, only the last one is kept.
//
// One goroutine appends, commits, takes snapshot points and shrinks. A second may
// meanwhile write a checkpoint or receive a snapshot, and any number may read.
//
// # Files
//
//	member        the replica's id and its group's initial members; written once
//	manifest      the list of the log's segments; see package wal
//	N.seg         the log: Raft's entries and votes
//	N.checkpoint  the state after one entry, and where the log goes on from there
//	N.pack        live payloads, copied out of files that were mostly dead
//	scrubbed      when the last scrub began
//	history/      belongs to package history
//
// The state in memory holds no payload. A payload is written once, within the entry that
// sent it, and later read from that place in the log. The payload table says which
// segment or pack holds each one, and is saved in every checkpoint. So an old segment can
// still be needed for its payloads long after a checkpoint covers its events.
//
// # Recovery
//
// Recover only reads, so a node can check all its replicas before it changes any:
//
//  1. It loads the newest checkpoint. If that is damaged, or a pack that it names is, it
//     tries the older one, and last the empty state. The log refuses a starting point
//     whose segments have been released, so falling back never skips entries.
//  2. It replays the log from the checkpoint's position. Package wal decides whether an
//     invalid record is a torn write, which is dropped, or damage, which is an error.
//  3. It applies the entries that are known to be committed. Every record carries the
//     commit index as of its writing, so an entry waits until it or a later record
//     vouches for it. An entry whose index is already taken replaces the waiting entries
//     from there on: that is how Raft overwrites a deposed primary's entries in a file
//     that is only appended to.
//
// Entries that are still waiting at the end stay in the log, for Raft to commit or
// replace. Resume then repairs the log's tail and opens it for writing. Files that a
// crash left half written are ignored, and the next checkpoint removes them.
//
// Examination is the forgiving counterpart of Recover, for verifying and salvaging.
//
// # Compaction
//
// A checkpoint bounds the replay after a crash, and is the only thing that frees files.
// usage.go decides when one is worth its cost. It starts from a SnapshotPoint, which is
// cheap to take, and the rest runs in Checkpoint while appends go on:
//
//  1. Count the live payload bytes in each closed segment and pack.
//  2. Decide each file's fate. One with no live payload is dropped from the payload
//     table. One that is at least half live stays. From a sparser one, the live payloads
//     are copied to a new pack, so that one old message cannot keep a whole segment. Most
//     messages are soon acked, so a sparse file first gets until the next checkpoint to
//     empty by itself.
//  3. Write the checkpoint file, with the new payload table. Its rename is the commit
//     point: a crash before it leaves only unreferenced packs.
//  4. Switch readers to the new table, and wait for reads that use the old one.
//  5. Remove the checkpoints, packs and segments that are not needed by this checkpoint,
//     by the previous one, or by a Pin.
//
// Because the previous checkpoint is kept as a fallback, a dead file goes at the second
// checkpoint after its last message, and a sparse one may take three.
//
// Compaction leaves dead bytes where they cost little. A Scrub leaves none: it has its
// checkpoints pack every older file that has any, and keeps those files from being reused.
//
// # Snapshots
//
// A snapshot is the state and its live payloads as a stream of blocks, with nothing that
// is specific to one node's files. It brings a follower or a standby up to date, and is
// what a backup holds. Receive writes its payloads to packs, and Install commits it by
// writing a checkpoint that names them.
package store
