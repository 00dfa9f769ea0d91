package history

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

func TestAStalledTransferDoesNotTrapTheWriterOfABase(t *testing.T) {
	r := newJournal(t).record(t.TempDir(), disk.OS())
	header := wire.Encoder([]byte{fileBlock})
	(&baseFile{base: base{index: 9}, isPack: true, size: 1}).code(&header)
	blocks, stalled, received := [][]byte{header.Bytes()}, make(chan struct{}), make(chan error)
	go func() {
		received <- r.Receive(func() (block []byte, err error) {
			if len(blocks) > 0 {
				block, blocks = blocks[0], nil
				return block, nil
			}
			stalled <- struct{}{}
			<-stalled
			return nil, io.EOF
		})
	}()
	<-stalled

	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, r.Maintain(brief), context.DeadlineExceeded)
	close(stalled)
	require.ErrorIs(t, <-received, io.EOF)
}
