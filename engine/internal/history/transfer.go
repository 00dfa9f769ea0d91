package history

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A snapshot takes a replica past entries that its log will never hold, so the
// history of those entries is sent with it. That is a series of blocks, each a
// kind and a body:
//
//	| file: a base's index and time, whether it is the pack, size | chunk | ... | run | ... | end |
//
// Bases come first, because the receiver asks only for what follows its last run,
// and would not ask again for the bases of a transfer that was cut short.
//
// History never stops a refill: what one side cannot read, or the other cannot
// store, becomes a gap. Only a failure of the connection is an error.
const (
	fileBlock byte = iota + 1
	chunkBlock
	runBlock
	endBlock

	chunkBytes = 1 << 20
	// settingsWait is ample for a node that is back to catch up with the catalog.
	settingsWait = time.Minute
)

// baseFile is one of a base's two files.
type baseFile struct {
	base
	isPack bool
	size   int64
}

func (f *baseFile) code(c *wire.Codec) {
	c.Flags(&f.isPack)
	wire.Uint(c, &f.index)
	wire.Int(c, &f.at)
	wire.Int(c, &f.size)
}

func (f *baseFile) suffix() string {
	if f.isPack {
		return packSuffix
	}
	return baseSuffix
}

// End returns the position after which this history wants another's.
func (r *Recorder) End() uint64 {
	r.Secure(r.Source.Committed())
	end, err := r.storedEnd()
	if err != nil || r.Settings().Off {
		return math.MaxUint64
	}
	return end
}

func (r *Recorder) storedEnd() (uint64, error) {
	segments, err := r.cold.Segments()
	if len(segments) == 0 {
		return 0, err
	}
	return segments[len(segments)-1].Last, err
}

// sender remembers a failure of the connection, to tell it from one of the disk.
type sender struct {
	put    func(block []byte) error
	block  []byte
	broken error
}

func (s *sender) send(kind byte, body []byte) error {
	if s.broken == nil {
		s.block = append(append(s.block[:0], kind), body...)
		s.broken = s.put(s.block)
	}
	return s.broken
}

// Send hands put the history after one position and up to a committed one.
func (r *Recorder) Send(after, through uint64, put func(block []byte) error) error {
	defer r.Hold()()
	s := &sender{put: put}
	if after < through && !r.Settings().Off {
		r.Secure(through)
		basesErr := r.sendBases(s, after)
		runsErr := r.cold.Export(after+1, through, func(raw []byte) error { return s.send(runBlock, raw) })
		if err := errors.Join(basesErr, runsErr); err != nil && s.broken == nil {
			r.Log.Warn().Err(err).Msg("could not read all of history for another replica, which will have a gap")
		}
	}
	return s.send(endBlock, nil)
}

func (r *Recorder) sendBases(s *sender, after uint64) error {
	bases, err := listBases(r.FS, r.Dir)
	if err != nil {
		return err
	}
	for _, b := range bases {
		if b.index <= after {
			continue
		}
		for _, file := range []baseFile{{base: b, isPack: true}, {base: b}} {
			if err := r.sendFile(s, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Recorder) sendFile(s *sender, file baseFile) error {
	return copyFile(r.FS, file.path(r.Dir, file.suffix()), func(_ string, size int64, content io.Reader) error {
		file.size = size
		header := wire.Encoder(nil)
		file.code(&header)
		if err := s.send(fileBlock, header.Bytes()); err != nil {
			return err
		}
		buffer := make([]byte, min(size, chunkBytes))
		for left := size; left > 0; left -= chunkBytes {
			chunk := buffer[:min(left, chunkBytes)]
			if _, err := io.ReadFull(content, chunk); err != nil {
				return err
			}
			if err := s.send(chunkBlock, chunk); err != nil {
				return err
			}
		}
		return nil
	})
}

// receiver has one block in hand.
type receiver struct {
	next   func() ([]byte, error)
	kind   byte
	body   []byte
	broken error
}

// advance leaves the end in hand if the connection fails.
func (in *receiver) advance() {
	block, err := in.next()
	if err == nil && (len(block) == 0 || block[0] < fileBlock || block[0] > endBlock) {
		err = fmt.Errorf("%w: a block of history", wire.ErrMalformed)
	}
	if err != nil {
		in.kind, in.broken = endBlock, err
		return
	}
	in.kind, in.body = block[0], block[1:]
}

// Receive stores what another replica's Send has put. Those entries are committed,
// so they are right here too, whether or not the snapshot is then installed.
func (r *Recorder) Receive(next func() ([]byte, error)) error {
	defer r.Hold()()
	in := &receiver{next: next}
	in.advance()
	if in.kind == fileBlock && !r.Settings().Payloads {
		// A node that was away may not have heard yet that payloads are kept, and
		// would trim the bases at once.
		r.Clock.At(r.Clock.Elapsed()+settingsWait, r.Hold())
	}
	failure := r.receiveBases(in)
	for ; in.kind != endBlock; in.advance() {
		if in.kind == runBlock {
			if err := r.receiveRun(in.body); err != nil {
				failure = err
			}
		}
	}
	if err := r.cold.Sync(); err != nil {
		failure = err
	}
	if failure != nil && in.broken == nil {
		r.Log.Warn().Err(failure).Msg("could not store all the history that came with a snapshot")
	}
	return in.broken
}

// receiveBases stops at the first failure, so no base is stored without its pack.
func (r *Recorder) receiveBases(in *receiver) error {
	r.writingBase <- struct{}{}
	defer func() { <-r.writingBase }()
	for in.kind == fileBlock {
		var file baseFile
		header := wire.Decoder(in.body)
		file.code(&header)
		if header.Err() != nil || file.size < 0 || file.at < 0 {
			return fmt.Errorf("%w: a base of history", wire.ErrMalformed)
		}
		if err := r.receiveFile(in, file); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) receiveFile(in *receiver, file baseFile) error {
	if !r.Space.Claim(file.size, 0) {
		return errNoRoom
	}
	defer r.Space.Settle(file.size)
	if err := r.FS.MakeDir(r.Dir); err != nil {
		return err
	}
	return disk.Replace(r.FS, file.path(r.Dir, file.suffix()), func(w io.Writer) error {
		left := file.size
		for in.advance(); in.kind == chunkBlock && int64(len(in.body)) <= left; in.advance() {
			if _, err := w.Write(in.body); err != nil {
				return err
			}
			left -= int64(len(in.body))
		}
		if left != 0 {
			return io.ErrUnexpectedEOF
		}
		return nil
	})
}

// receiveRun stores those of a run's entries that history does not have yet.
func (r *Recorder) receiveRun(raw []byte) error {
	packed, err := archive.ParseRawChunk(raw)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flush()
	span := packed.Span()
	end, err := r.storedEnd()
	if err != nil || r.settings.Off || span.Last <= end {
		return err
	}
	r.overlap = nil // The tier is about to reach further than the log.
	if span.First <= end {
		return r.appendRest(packed, end)
	}
	if !r.Space.Claim(int64(len(raw)), 0) {
		return errNoRoom
	}
	defer r.Space.Settle(int64(len(raw)))
	limits := r.bounds()
	return r.cold.Import(packed, func(last archive.Segment) bool { return limits.closes(last, span) })
}

// appendRest makes a run of the entries that follow a position.
func (r *Recorder) appendRest(packed archive.RawChunk, after uint64) error {
	stored, err := packed.Decompress()
	if err != nil {
		return err
	}
	theirs, err := openRun(stored)
	if err != nil {
		return err
	}
	rest := builder{payloads: theirs.payloads}
	for theirs.position < theirs.Last {
		data, err := theirs.next()
		if err != nil {
			return err
		}
		if theirs.position <= after {
			err = rest.pass(data, &theirs.legend)
		} else {
			err = rest.add(theirs.position, data, &theirs.legend)
		}
		if err != nil {
			return err
		}
	}
	r.open = rest
	r.flush()
	return nil
}
