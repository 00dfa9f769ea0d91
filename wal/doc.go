// Package wal is a write-ahead log: checksummed records in numbered segment files.
//
// Invariant: once Sync returns nil, every later Open finds all records appended before
// it, in order, or reports damage. The one exception is a disk that destroys the very
// last records before RecordSynced or Close has covered them. Any number of appends can
// share one Sync, which is how commits are grouped.
//
// One goroutine calls Append, Sync, Synced, End, Shrink, Retire and Close. The other methods
// are safe from any goroutine.
//
// # Segments and the manifest
//
// Records go to the active segment. When that is full, an end record closes it and the
// log moves to the next, which a background goroutine has prepared. A segment is filled
// with zeros in advance, or recycled from a released one, because syncing an overwrite
// costs about half as much as syncing an append. So the size of a file says nothing about
// where its records end, and the bytes after the last record may be zeros or old records.
// segment.go has the byte layout, and cache.go says which segments stay in memory.
//
// The manifest is a small file, replaced atomically, that lists the segments of the log.
// For each it has the salt of its checksums, the size that the file must have, and, once
// the segment is closed, where its records end. A segment is listed before its first
// record is written and unlisted before its file is reused or removed. So a listed file
// that is missing or short is damage, and an unlisted file is an orphan that a crash left
// behind.
//
// # Recovery
//
// Open reads the whole log before it changes anything. A segment whose end is in the
// manifest must have valid records exactly up to that end. A segment that was still open,
// because the process crashed, is read up to the first place that holds no valid record.
// That place is one of two things:
//
//   - A torn write. The crash interrupted a write that was never synced, so nobody was
//     told that it was stored. It is safe to drop, along with all that follows it. A disk
//     writes sectors in any order, so valid records can follow a torn one.
//   - Damage. The bytes were synced, and the disk has changed them since. Dropping them
//     would silently lose acknowledged records, so Open refuses with a *disk.DamageError.
//
// The two look alike, so Open searches for evidence that the place was synced. Any one of
// these proves damage:
//
//  1. A later record of the segment. Each record's header says how much of the segment
//     was durable when the record was written.
//  2. A record in a later segment, since a segment is synced to its end before the next
//     one is written to.
//  3. The manifest, in which RecordSynced notes from time to time how far the active
//     segment is synced. This covers the last records, which no other record follows.
//
// Without such evidence the place is a torn write. Open then repairs the log: it removes
// orphans, writes again the last records that it kept, saves the dropped bytes in a
// ".torn" file, records each segment's end in the manifest, and starts a new segment. A
// crash during the repair only makes the next Open repeat it.
//
// # Freeing space
//
// The log never drops a record by itself. Its owner saves a checkpoint of what the
// records mean and then calls Release, which unlists the segments that are no longer
// needed. A few of their files are kept for recycling, until Shrink or Close removes
// those too. An owner who needs old bytes to be gone calls Retire first.
package wal
