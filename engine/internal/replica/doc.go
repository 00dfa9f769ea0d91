// Package replica runs one node's copy of a spool. As the primary it decides
// commands and keeps the timers. Otherwise it applies what the primary has committed.
//
// Invariant: a primary's memory runs ahead of its log, but no call returns until all
// that it saw is committed. In any other replica, memory is exactly the committed log.
//
// # Who runs what
//
// A command runs on its caller's goroutine, under the Replica's mutex (command.go).
// The state machine decides it, and its events are applied to memory and added to the
// open entry of the commit pipeline. Package commit explains the rest of its way.
//
// One goroutine, the loop (loop.go), appends to the log. Each time it is woken it runs
// what other goroutines have posted to it, and has the replica's Source take a step.
// The Source is where entries come from: a Raft group (raft.go), or the stream that a
// standby reads from another server (stream.go). Both hand them to apply.go. The
// server's event loop may take such a step itself, which wakes no thread (inline.go).
//
// Everything else is a task (tasks.go), which runs on a goroutine of its own when it
// is due, so that it never holds up the loop. A primary's tasks are commands that no
// client sends: sweeps, ticks, redrives and probes. Every replica also has maintenance tasks,
// which look after its files.
//
// # Failover
//
// Raft chooses a leader; see package consensus. The primary is a leader that has also
// taken over the spool, and the steps between the two are in failover.go.
//
//  1. A new leader decides nothing until it has applied its whole log. The log may end
//     in entries that the old primary acknowledged just before it failed, and a
//     decision that had not seen them could lease one message twice.
//  2. It then takes over. It fixes the spool's time by its own clock, records what has
//     come due meanwhile, starts its tasks, and announces that requests should come here.
//     Leases are in the log with their deadlines, so they outlive the old primary. One
//     with no deadline ends here, or a worker that had gone would keep its message for ever.
//  3. The old primary, if it is alive, can commit nothing and answer no read without a
//     majority. When it learns that it no longer leads, it steps down: a caller whose
//     entry was already proposed hears fault.Unconfirmed, as the new leader may or may
//     not have that entry. Any other hears Config.NotPrimary, and can safely try
//     elsewhere. Long polls return empty.
//  4. Its memory may now hold events that will never commit, and events cannot be
//     undone. So before it applies anything from the new leader, it reloads its state
//     from its checkpoint and the committed part of its log.
//
// A planned handover leaves no command in doubt. The primary refuses new commands, waits
// until those that it has decided are committed, and only then transfers the leadership.
//
// A follower that needs entries which the leader's log has dropped is sent a snapshot
// in their place (transfer.go). A replica that finds its own files damaged hands over,
// and ends with that error. Its node then makes a new one, which joins by a snapshot.
//
// # Checkpoints and compaction
//
// A checkpoint is the state as of one committed entry, saved so that a start need only
// replay the log after that entry. Taking one (checkpoint.go) stops no command:
//
//  1. Just after an entry is sealed, memory is exactly the log up to that entry. At that
//     moment the loop freezes an image of the state, whose trees are copy-on-write.
//  2. The image waits until its entry is committed, and is dropped if the primary steps
//     down first. Otherwise a checkpoint could keep events that the group has discarded.
//  3. As soon as that entry is applied, and before the next one is, the loop pairs the
//     image with the position in the log. That pair is a snapshot point. A snapshot for
//     another node or for a backup begins with the same three steps.
//  4. A background job waits for history to have the entries so far, and writes the files.
//
// A checkpoint holds no payloads. They stay in the log segments where they were written,
// so one old message could keep a whole segment alive. Compaction is the part of step 4
// that prevents this: it copies the live payloads out of files that are under half live,
// into packs, and the checkpoint refers to those. A file is deleted once neither of the
// last two checkpoints needs it, and no follower or standby has pinned it. The older
// checkpoint is kept in case the newer is found damaged, so freeing a file takes two.
// Package store has the details, and the exceptions for a nearly full disk.
//
// Two tasks choose when (compaction.go). A busy spool takes a checkpoint when the log
// has grown by about what one costs, or sooner if the disk is nearly full. An idle one
// takes up to two to give its space back. Each replica does this for its own files, and
// none of it is in the log.
package replica
