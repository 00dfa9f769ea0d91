package shipping

import (
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

var (
	streamFormat = disk.Format{Magic: "BOBBINLS", Version: 1}
	backupFormat = disk.Format{Magic: "BOBBINBK", Version: 1}
)

// A stream and a backup are blocks of package snapshot, each of which starts with its
// kind:
//
//	stream for a standby: | header | snapshot, or batch ... | end |
//	stream for a backup:  | header | snapshot | file | file data ... | ... | end |
//	backup file:          | the stream for each spool, the catalog's first | backup end |
//
// A failure block can take the place of any other, and ends the stream. Kinds below 16
// are a snapshot's, and belong to package store. The numbers cross the network, and are
// stored in backups.
const (
	headerBlock byte = iota + 16
	batchBlock
	fileBlock
	fileDataBlock
	// endBlock closes a stream, and each spool of a backup.
	endBlock
	failureBlock
	backupEndBlock
)

type layout interface{ code(*wire.Codec) }

func encode(dst []byte, kind byte, body layout) []byte {
	c := wire.Encoder(append(dst[:0], kind))
	body.code(&c)
	return c.Bytes()
}

func decode(block []byte, kind byte, body layout) error {
	if len(block) == 0 || block[0] != kind {
		return wire.ErrMalformed
	}
	c := wire.Decoder(block[1:])
	body.code(&c)
	if len(c.Bytes()) > 0 {
		c.Fail(wire.ErrMalformed)
	}
	return c.Err()
}

// Header is the first block of a stream.
type Header struct {
	Cluster, Spool uint64
	// Snapshot is set if one follows.
	Snapshot bool
	// Time is the server's, in microseconds.
	Time int64
	// Encrypted is set if the server encrypts what it stores, and so must whoever stores the stream.
	Encrypted bool
	// Keyring opens the history files of an encrypted server's backup, and Loan is the key to write that with.
	Keyring crypt.Wrapped
	Loan    crypt.Loan
}

func (g *Header) code(c *wire.Codec) {
	c.Flags(&g.Snapshot, &g.Encrypted)
	wire.Uint(c, &g.Cluster)
	wire.Uint(c, &g.Spool)
	wire.Int(c, &g.Time)
	if g.Encrypted {
		codeKeyring(c, &g.Keyring)
		codeKeyring(c, &g.Loan.Wrapped)
		c.Blob(&g.Loan.DataKey)
		g.Loan.DataKey = slices.Clone(g.Loan.DataKey) // It has to outlive the block.
	}
}

func codeKeyring(c *wire.Codec, keyring *crypt.Wrapped) {
	c.String(&keyring.MasterKey)
	c.Blob(&keyring.DataKeys)
	keyring.DataKeys = slices.Clone(keyring.DataKeys)
}

// Batch is the next entries of the log. An empty one is a heartbeat.
type Batch struct {
	// Committed is the server's last committed entry.
	Committed uint64
	// Current, unless it is 0, says that this batch completes all that the server had
	// committed at that long after the header. The standby works out its lag from it.
	Current time.Duration
	Entries []consensus.Entry
}

// maxBatchEntries bounds what a damaged count can make a reader allocate.
const maxBatchEntries = 4096

func (b *Batch) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &b.Committed)
	wire.Int(c, &b.Current)
	count := uint64(len(b.Entries))
	wire.Uint(c, &count)
	if count > maxBatchEntries {
		c.Fail(wire.ErrMalformed)
	} else if c.Decoding() {
		b.Entries = make([]consensus.Entry, count)
	}
	for i := range b.Entries {
		e := &b.Entries[i]
		wire.Uint(c, &e.Index)
		wire.Uint(c, &e.Term)
		c.Blob(&e.Data)
	}
}

// Failure ends a stream early.
type Failure struct {
	// Final is set if asking again cannot help.
	Final   bool
	Message string
}

func (f *Failure) Error() string { return f.Message }

func (f *Failure) code(c *wire.Codec) {
	c.Flags(&f.Final)
	c.String(&f.Message)
}

// fileHead comes before the data blocks of one of history's files.
type fileHead struct {
	name string
	size int64
}

func (f *fileHead) code(c *wire.Codec) {
	c.Flags()
	c.String(&f.name)
	wire.Int(c, &f.size)
}

// nothing is the body of a block whose kind says it all.
type nothing struct{}

func (nothing) code(c *wire.Codec) { c.Flags() }
