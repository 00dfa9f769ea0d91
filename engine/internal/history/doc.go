// Package history keeps a spool's committed entries after compaction has removed them
// from its log, and answers questions about the past from them.
//
// Invariant: from the oldest position kept to the last one committed, a reader gets each
// entry once and in order, or is told that it is lost. A position is an entry's index in
// the log. No failure here stops a commit or a checkpoint: it leaves a gap.
//
// # Recording
//
// A Recorder collects entries into a chunk of about 128 KiB, and appends each full chunk
// to an archive.Log. Entries lose their payloads on the way, unless the settings keep
// those.
//
// The log already has the entries safe, so the recorder need not keep up with commits. It
// takes entries in bulk: when enough have gathered, when someone reads, and before a
// checkpoint lets the log drop them. That last is the only time that it has to sync.
// After a crash it takes the entries again from the log. A quiet spool has no goroutine,
// open file or directory here.
//
// # Bases
//
// Events cannot be run backwards, so a past state is rebuilt forwards from a base: a
// saved state with its live payloads. Bases are written only while payloads are kept.
// Undoing a purge and restoring to a point in time both need one.
//
// # Reading
//
// A Reader sees history up to one entry. It gives the events of one message
// (MessageEvents), all events in order (Cursor), a past state (StateAt), or old messages
// to send again (SentBetween, Removed). Each chunk has a span, which lists its times and
// the seqs that it concerns, so that most chunks are skipped unread.
package history
