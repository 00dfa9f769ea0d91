// Package commit gathers the events of concurrent commands into log entries, and
// tells each caller when its command is safe to report.
//
// Invariant: a Future succeeds only once every event that was added before its
// Submit is committed, whichever command added it. So no reply reveals a state
// that a crash or a failover could take back. That holds for reads and refusals too.
//
// # The way of a command
//
// A primary applies a command's events to memory at once, before they reach any
// disk, so that the next command need not wait for a sync. Its memory is therefore
// ahead of its log, and the pipeline holds the difference:
//
//	Begin, Add, Submit        Seal                      Complete
//	(any goroutine)           (the driver)              (the driver)
//	------------------> open entry ----> entries in flight ----> futures done
//
// A caller takes the lock with Begin, adds its events to the open entry, and
// gives the lock back with Submit, which returns a Future. It may wait on that at
// once, or submit more commands first. The same lock guards the caller's state
// machine, so the log has the events in the order in which they were applied.
//
// One goroutine at a time, the driver, owns the Log. Submit wakes it, and it calls Seal,
// which swaps in an empty open entry and proposes the full one. The Log writes and
// syncs within that call, outside the lock, and the commands that arrive meanwhile
// fill the next entry. That is the whole of group commit: there is no timer, an idle
// spool commits a lone command at once, and a busy one makes its entries larger.
//
// A lone node has committed the entry when Seal returns. A cluster commits it
// later, once a majority has synced it. Either way the driver then calls Complete,
// which finishes the futures in the order of their entries.
//
// # Reads
//
// A command that adds no event has still seen the events of others. On a lone node
// it waits for the latest entry that has any, and not at all if that is committed.
//
// In a cluster that is not enough. Another node may have been elected, and have
// committed newer entries, without this one knowing. So after RequireBarriers a
// command waits for proof of leadership that was gathered after it ran. The commit
// of the open entry is such proof. If the open entry is empty when it is sealed, a
// read barrier takes its place: a round of heartbeats, which writes nothing. An
// entry that was already in flight proves nothing, since a majority may have
// accepted it before the other node was elected.
//
// # Failure
//
// When a sync fails or the leadership is lost, the driver calls Abort, which fails
// every future. What a caller hears depends on where its events were:
//
//	in the open entry     the cause. They never left this process, so a retry is safe.
//	in flight             fault.Unconfirmed. They may be on a disk, and may yet commit.
//	it added none         the cause.
//
// Abort also reports whether memory holds events that are not known to be
// committed. If so, the owner must rebuild its state from the log.
//
// # Bounds
//
//	MaxEntryBytes      Begin waits for the next entry.
//	MaxEntryWork       Timers leave the rest of their work to the next entry.
//	MaxInFlight        Seal leaves the entry open, where it goes on filling.
//	MaxWaitingBytes    Reserve refuses a send.
//
// A slow log thus first makes entries larger, then makes callers wait, and at last
// refuses sends, so the memory that it can tie up is bounded.
package commit
