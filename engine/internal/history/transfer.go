package history

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// A replica that installs a snapshot never sees the entries that the snapshot covers, so
// their history is sent with it. That is a series of blocks, each starting with its kind:
//
//	file:      | 1 | is pack | base's index | base's time | size |
//	file data: | 2 | bytes |
//	chunk:     | 3 | a record of the archive |
//	end:       | 4 |
//
// All of it is clear, as each node has keys of its own.
//
// Bases come before chunks. The receiver asks only for what follows its last chunk, so if
// chunks came first and the transfer was cut short, it would never ask for the bases
// again.
//
// History must never keep a replica from catching up. So whatever the sender cannot read,
// or the receiver cannot store, becomes a gap, and only a failure of the connection is an
// error.
const (
	fileBlock byte = iota + 1
	fileDataBlock
	chunkBlock
	endBlock

	// settingsWait is ample time for a returning node to catch up with the catalog.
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

// LastStored returns the position after which another replica should Send its history. If
// this one can store none, that is the largest position.
func (r *Recorder) LastStored() uint64 {
	r.SyncThrough(r.Source.Committed())
	end, err := r.storedEnd()
	if err != nil || r.Settings().Off {
		return math.MaxUint64
	}
	return end
}

func (r *Recorder) storedEnd() (uint64, error) {
	segments, err := r.archive.Segments()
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

// Write sends part of a file as one block.
func (s *sender) Write(data []byte) (int, error) { return len(data), s.send(fileDataBlock, data) }

// Send calls put with the blocks of the history after one position and up to a committed
// one.
func (r *Recorder) Send(after, through uint64, put func(block []byte) error) error {
	defer r.PauseTrimming()()
	s := &sender{put: put}
	if after < through && !r.Settings().Off {
		r.SyncThrough(through)
		basesErr := r.sendBases(s, after)
		chunksErr := r.archive.Export(after+1, through, func(raw []byte) error { return s.send(chunkBlock, raw) })
		if err := errors.Join(basesErr, chunksErr); err != nil && s.broken == nil {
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
	bases = slices.DeleteFunc(bases, func(b base) bool { return b.index <= after })
	return r.eachBaseFile(bases, r.FS.WithContent, func(file baseFile, content io.Reader) error {
		header := wire.Encoder(nil)
		file.code(&header)
		if err := s.send(fileBlock, header.Bytes()); err != nil {
			return err
		}
		_, err := io.Copy(s, content)
		return err
	})
}

// eachBaseFile visits the files of some bases, each pack before its checkpoint.
func (r *Recorder) eachBaseFile(bases []base, withContent func(string, func(*io.SectionReader) error) error, visit func(baseFile, io.Reader) error) error {
	for _, b := range bases {
		for _, file := range []baseFile{{base: b, isPack: true}, {base: b}} {
			err := withContent(file.path(r.Dir, file.suffix()), func(content *io.SectionReader) error {
				file.size = content.Size()
				return visit(file, content)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// receiver reads blocks. Kind and body are the current block's.
type receiver struct {
	next   func() ([]byte, error)
	kind   byte
	body   []byte
	broken error
}

// advance reads the next block. If the connection fails, it records why and acts as if
// the end had come.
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

// Receive stores the blocks from another replica's Send. Their entries are committed, so
// they stay valid even if the snapshot is not installed in the end.
func (r *Recorder) Receive(next func() ([]byte, error)) error {
	defer r.PauseTrimming()()
	in := &receiver{next: next}
	in.advance()
	if in.kind == fileBlock && !r.Settings().Payloads {
		// The sender keeps payloads, and this node may not have learnt of that setting
		// yet. Until it has, trimming would remove the bases.
		r.Clock.At(r.Clock.Elapsed()+settingsWait, r.PauseTrimming())
	}
	failure := r.receiveBases(in)
	for ; in.kind != endBlock; in.advance() {
		if in.kind == chunkBlock {
			if err := r.receiveChunk(in.body); err != nil {
				failure = err
			}
		}
	}
	if err := r.archive.Sync(); err != nil {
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
	if !r.Space.Reserve(file.size, 0) {
		return errNoRoom
	}
	defer r.Space.Release(file.size)
	if err := r.FS.MakeDir(r.Dir); err != nil {
		return err
	}
	return r.FS.Replace(file.path(r.Dir, file.suffix()), func(w io.Writer) error {
		left := file.size
		for in.advance(); in.kind == fileDataBlock && int64(len(in.body)) <= left; in.advance() {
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

// receiveChunk stores those entries of a chunk that history does not have yet.
func (r *Recorder) receiveChunk(raw []byte) error {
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
	r.overlap = nil // The archive is about to reach further than the log.
	if span.First <= end {
		return r.appendRest(packed, end)
	}
	if !r.Space.Reserve(int64(len(raw)), 0) {
		return errNoRoom
	}
	defer r.Space.Release(int64(len(raw)))
	limits := r.bounds()
	return r.archive.Import(packed, func(last archive.Segment) bool { return limits.closes(last, span) })
}

// appendRest stores, as a new chunk, the entries of a chunk that follow a position.
func (r *Recorder) appendRest(packed archive.RawChunk, after uint64) error {
	stored, err := packed.Decompress()
	if err != nil {
		return err
	}
	theirs, err := openChunk(stored)
	if err != nil {
		return err
	}
	rest := chunkBuilder{payloads: theirs.payloads}
	for theirs.position < theirs.Last {
		data, err := theirs.next()
		if err != nil {
			return err
		}
		if theirs.position <= after {
			err = rest.skip(data, &theirs.decoding)
		} else {
			err = rest.add(theirs.position, data, &theirs.decoding)
		}
		if err != nil {
			return err
		}
	}
	r.open = rest
	r.flush()
	return nil
}
