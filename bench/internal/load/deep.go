package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	deepPayloadBytes = 4 << 10
	deepBatch        = 256
	deepClients      = 4
	deepResidentMB   = 512
)

// Deep loads a lone node with messages of 4 KiB, kills it, and drains it. It
// fails unless each comes back once, from a process that has stayed small.
func Deep(ctx context.Context, binary, dir string, messages int, report io.Writer) error {
	return withServer(ctx, Bobbin(binary), 1, dir, func(s *server) error {
		t := newTraffic(s.queue, deepPayloadBytes)
		t.limit = uint64(messages)
		phases := []struct {
			name string
			run  func() error
		}{
			{"load", func() error { return t.complete(ctx, shape{producers: deepClients, batch: deepBatch}) }},
			{"restart", func() error {
				_, err := s.crash(ctx)
				t.queue = s.queue
				return err
			}},
			{"drain", func() error { return t.drainWith(ctx, shape{consumers: deepClients, batch: deepBatch}) }},
		}
		fmt.Fprintf(report, "%d messages of 4 KiB, %.1f GiB\n", messages, float64(messages)*deepPayloadBytes/(1<<30))
		for _, phase := range phases {
			began := time.Now()
			if err := phase.run(); err != nil {
				return fmt.Errorf("%s: %w", phase.name, err)
			}
			peakMB := s.Nodes[0].Usage().PeakResident / megabyte
			fmt.Fprintf(report, "%-8s %7.1fs  peak resident %4.0f MB  disk %6.0f MB\n", phase.name, time.Since(began).Seconds(), peakMB, s.DiskBytes()/megabyte)
			if peakMB == 0 {
				return errors.New("the server's memory cannot be measured: that needs Linux's /proc")
			} else if peakMB > deepResidentMB {
				return fmt.Errorf("the server took more than %d MB", deepResidentMB)
			}
		}
		return nil
	})
}
