package shipping

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/snapshot"
)

const (
	// HeartbeatEvery is the longest that a stream of entries stays silent.
	HeartbeatEvery = time.Second
	// batchDelay lets entries gather, so that a standby costs few writes here and few
	// syncs there.
	batchDelay = 5 * time.Millisecond
	batchBytes = 1 << 20
	// streamBytes is how much may be sent before the standby has to say what it has
	// stored.
	streamBytes = 64 << 20
)

// Sender writes one stream. The caller has checked that the replica is up to date.
type Sender struct {
	Replica        *replica.Replica
	Cluster, Spool uint64
	// LogBytes is how much log is kept for a standby that is behind.
	LogBytes int64
	Request  Request
	// Stale is how far the replica may be behind, if it is itself a standby's.
	Stale time.Duration
	// Format returns the newest format that the log may hold by now.
	Format func() event.Format

	stream *snapshot.StreamWriter
	block  []byte
	began  time.Duration
}

// Send writes the stream. A failure is sent to the reader, and Send returns an error only
// if even that fails.
func (s *Sender) Send(ctx context.Context, output io.Writer) (err error) {
	s.stream, err = snapshot.NewStreamWriterContext(ctx, output, streamFormat)
	if err != nil {
		return err
	}
	err = s.run(ctx)
	if err == nil {
		return s.put(endBlock, nothing{})
	}
	failure, told := errors.AsType[*Failure](err)
	if !told {
		failure = &Failure{Message: err.Error()}
	}
	return s.put(failureBlock, failure)
}

func (s *Sender) put(kind byte, body layout) error {
	s.block = encode(s.block, kind, body)
	return s.stream.PutPlain(s.block)
}

func (s *Sender) run(ctx context.Context) error {
	r, asked := s.Replica, s.Request
	if asked.Cluster != 0 && asked.Cluster != s.Cluster {
		return &Failure{Final: true, Message: "the server is not the one that this copy was made from, or has been promoted or restored since; follow it into an empty directory"}
	}
	if err := s.checkFormat(); err != nil {
		return err
	}
	if asked.Standby != 0 { // Pin the log first, or compaction could drop it after canResume has found it.
		if err := r.KeepLog(asked.Standby, asked.Index+1, s.LogBytes); err != nil {
			return err
		}
	}
	resumes, err := s.canResume()
	if err != nil {
		return err
	}
	s.began = r.Clock.Elapsed()
	if err := s.put(headerBlock, s.header(resumes)); err != nil {
		return err
	}
	if resumes {
		return s.sendEntries(ctx)
	}
	return s.sendSnapshot()
}

func (s *Sender) header(resumes bool) *Header {
	keys, now := s.Replica.FS.Keys, s.Replica.Clock.Wall()
	header := &Header{Cluster: s.Cluster, Spool: s.Spool, Snapshot: !resumes, Time: now.Add(-s.Stale).UnixMicro(), Encrypted: keys != nil}
	if header.Encrypted && s.Request.Standby == 0 {
		header.Keyring, header.Loan = keys.Wrapped(), keys.Lend()
	}
	return header
}

// checkFormat fails if the log may hold events that are too new for the reader. The
// format can rise during a stream, so it is called again after each read of the log.
func (s *Sender) checkFormat() error {
	written, read := s.Format(), max(s.Request.Format, event.Format1) // The release of format 1 names no format.
	if written <= read {
		return nil
	}
	return &Failure{Final: true, Message: fmt.Sprintf(
		"the server writes format %d, and this release of bobbin reads only up to format %d; upgrade it and run it again, as what it has stored is unharmed", written, read)}
}

// canResume reports whether entries can follow on from what the reader has. If not, it
// needs a snapshot. But if the reader has entries that this server lacks, they may be the
// only copy, so canResume fails rather than let a snapshot replace them.
func (s *Sender) canResume() (bool, error) {
	asked, status := s.Request, s.Replica.Status()
	if asked.Standby == 0 || asked.Index == 0 || asked.Generation < status.Membership.Generation {
		return false, nil
	}
	term, known := s.Replica.Term(asked.Index)
	latest, _ := s.Replica.Term(status.Committed)
	if asked.Generation > status.Membership.Generation || asked.Index > status.Committed || (known && term != asked.Term) || (latest != 0 && asked.Term > latest) {
		return false, &Failure{Final: true, Message: "this copy has entries that the server has lost; promote it, or follow the server into an empty directory"}
	}
	return known, nil
}

// sendSnapshot sends a snapshot and, for a backup, the history. No entries follow it,
// because the standby takes a while to install it.
func (s *Sender) sendSnapshot() error {
	r := s.Replica
	if recorder := r.History(); recorder != nil && s.Request.Standby == 0 {
		defer recorder.PauseTrimming()()
	}
	taken, err := r.Snapshot(s.LogBytes)
	if err != nil {
		return err
	}
	defer r.Release(taken.Pin)
	if err := s.checkFormat(); err != nil {
		return err
	}
	contents := taken.Contents()
	contents.Membership = consensus.Membership{Generation: contents.Membership.Generation}
	if s.Request.Standby != 0 {
		err = r.KeepLog(s.Request.Standby, contents.At.Index+1, s.LogBytes)
	}
	if err == nil {
		err = contents.Write(s.stream.Put, s.explainUnreadable)
	}
	if recorder := r.History(); err == nil && s.Request.Standby == 0 && recorder != nil && recorder.Settings().Payloads {
		err = recorder.Copy(contents.At.Index, s.sendFile)
	}
	return err
}

func (s *Sender) explainUnreadable(cause error) error {
	if errors.Is(cause, store.ErrClosed) {
		return cause
	}
	s.Replica.Log.Error().Err(cause).Msg("cannot copy the spool, as a payload cannot be read")
	return fault.New(fault.Unavailable, "the server cannot read a payload; see its log, then repair the file or discard the message")
}

func (s *Sender) sendFile(name string, size int64, content io.Reader) error {
	err := s.put(fileBlock, &fileHead{name, size})
	block := append(make([]byte, 0, 1+min(size, batchBytes)), fileDataBlock)
	for ; size > 0 && err == nil; size -= batchBytes {
		block = block[:1+min(size, batchBytes)]
		_, err = io.ReadFull(content, block[1:])
		if err == nil {
			err = s.stream.PutPlain(block) // History is compressed already.
		}
	}
	return err
}

// sendEntries sends batches as entries are committed. It ends after streamBytes, or at
// the first pause that follows any entry. The standby then asks again from its new
// position, which lets the server free the log before that.
func (s *Sender) sendEntries(ctx context.Context) error {
	r, asked := s.Replica, s.Request
	var batch Batch
	var committedAt time.Duration
	next, room := asked.Index+1, min(streamBytes, s.LogBytes/4)
	for room >= 0 {
		if next > batch.Committed {
			committedAt = max(1, r.Clock.Elapsed()-s.began)
			batch.Committed = r.Status().Committed
		}
		bytes, err := s.fill(&batch, next)
		if err != nil {
			return err
		}
		next, room = next+uint64(len(batch.Entries)), room-int64(bytes)
		if next > batch.Committed {
			batch.Current = committedAt
		}
		pausedAfterEntries := len(batch.Entries) == 0 && next > asked.Index+1
		if err := s.put(batchBlock, &batch); err != nil || pausedAfterEntries {
			return err
		}
		if len(batch.Entries) == 0 {
			if err := r.KeepLog(asked.Standby, next, s.LogBytes); err != nil {
				return err
			}
		}
		if next > batch.Committed {
			if err := s.awaitEntry(ctx, next); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Sender) fill(batch *Batch, next uint64) (bytes int, err error) {
	batch.Entries = batch.Entries[:0]
	for ; next <= batch.Committed && bytes < batchBytes && len(batch.Entries) < maxBatchEntries; next++ {
		entry, err := s.Replica.Entry(next)
		if err != nil {
			return 0, err
		}
		batch.Entries, bytes = append(batch.Entries, entry), bytes+len(entry.Data)
	}
	return bytes, s.checkFormat()
}

func (s *Sender) awaitEntry(ctx context.Context, index uint64) error {
	clock, gathered := s.Replica.Clock, make(chan struct{})
	defer clock.At(clock.Elapsed()+batchDelay, func() { close(gathered) })()
	err := s.Replica.AwaitEntry(ctx, index, HeartbeatEvery)
	select {
	case <-gathered:
	case <-ctx.Done():
	}
	return err
}
