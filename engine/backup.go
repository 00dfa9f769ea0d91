package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Backup writes a running server's catalog and spools to output, one after the
// other, and returns what it has of each. Each is whole as of one entry, and has
// all that was acknowledged before the call, less the lag if the server is a
// follower. A spool that keeps payloads in its history brings that too. After an
// error, Restore refuses what was written.
func Backup(ctx context.Context, source LogSource, output io.Writer) (saved []Remnant, err error) {
	file, err := shipping.NewBackupWriter(output)
	if err != nil {
		return nil, err
	}
	var request shipping.Request
	add := func(number uint64) (found *store.Received, err error) {
		err = withStream(ctx, clock.System(), source, number, request, func(stream *shipping.Reader, _ func()) error {
			request.Cluster = stream.Cluster
			return file.Add(stream, func(next func() ([]byte, error)) (err error) {
				found, err = store.Skim(next)
				return err
			})
		})
		return found, err
	}
	found, err := add(catalog.Number)
	if err != nil {
		return nil, err
	}
	records, err := catalog.Records(found.State)
	if err != nil {
		return nil, err
	}
	for _, spool := range spoolsAmong(records) {
		found, err = add(spool.Number)
		if err != nil {
			return nil, fmt.Errorf("spool %s: %w", titleOf(&spool), err)
		}
		saved = append(saved, remnantOf(&spool, found.State.Freeze(), found.At.Index))
	}
	return saved, file.Finish()
}

// spoolsAmong returns them from the oldest.
func spoolsAmong(records []catalog.Record) (spools []catalog.Spool) {
	for _, record := range records {
		if spool, ok := record.(catalog.Spool); ok {
			spools = append(spools, spool)
		}
	}
	slices.SortFunc(spools, func(a, b catalog.Spool) int { return cmp.Compare(a.Number, b.Number) })
	return spools
}
