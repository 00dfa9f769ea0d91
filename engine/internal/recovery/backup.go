package recovery

import (
	"context"
	"fmt"
	"io"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
	"github.com/bobbin-queue/bobbin/engine/internal/standby"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Backup writes a running server's catalog and spools to output, one after the
// other, and returns what it has of each. Each is whole as of one entry, and has
// all that was acknowledged before the call, less the lag if the server is a
// standby. A spool that keeps payloads in its history brings that too. The
// backup of an encrypted server needs its master key. After an error, Restore refuses what was written.
func Backup(ctx context.Context, source standby.Source, output io.Writer) (saved []host.RecoveryPoint, err error) {
	file := shipping.NewBackupWriter(output)
	var request shipping.Request
	add := func(number uint64) (found *store.Received, err error) {
		err = standby.WithStream(ctx, clock.System(), source, number, request, func(stream *shipping.Reader, _ func()) error {
			request.Cluster = stream.Cluster
			return file.Add(stream, func(next func() ([]byte, error)) (err error) {
				found, err = store.SkimSnapshot(next)
				return err
			})
		})
		return found, err
	}
	found, err := add(catalog.Number)
	if err != nil {
		return nil, err
	}
	snapshot, err := catalog.Read(found.State)
	if err != nil {
		return nil, err
	}
	for _, spool := range catalog.Sorted(snapshot.Spools) {
		found, err = add(spool.Number)
		if err != nil {
			return nil, fmt.Errorf("spool %s: %w", spool.Title(), err)
		}
		saved = append(saved, host.PointOf(spool, found.State.Freeze(), found.At.Index))
	}
	return saved, file.Finish()
}
