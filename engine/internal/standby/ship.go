package standby

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
)

const defaultLogBytes = 1 << 30

// Shipper is the server's side of log shipping. It answers standbys and backups.
type Shipper struct {
	Host *host.Host
	// LogBytes is the log that each spool keeps for a standby that is behind (default 1 GiB).
	LogBytes int64
	// Standby is nil unless the server is one itself.
	Standby *Standby
}

// Ship answers a Source's request, on the spool's primary. The stream holds every
// payload and key, so it is for the server's operator alone. Send passes each block
// to output as it is ready, and fails only if output does or ctx ends.
func (s Shipper) Ship(ctx context.Context, number uint64, query string) (send func(ctx context.Context, output io.Writer) error, err error) {
	request, err := shipping.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	spool := s.Host.View().Spool(number)
	if spool == nil {
		return nil, fault.New(fault.SpoolNotFound, "no spool has the number %d", number)
	}
	r, err := spool.Primary(ctx) // A deposed primary would seem to have lost entries.
	if err != nil {
		return nil, err
	}
	sender := shipping.Sender{
		Replica: r, Cluster: s.Host.Identity.Get().Cluster, Spool: number, Request: request, Format: s.Host.Format,
		LogBytes: cmp.Or(s.LogBytes, defaultLogBytes),
	}
	if s.Standby != nil {
		sender.Stale, err = s.Standby.staleness(spool, request)
	}
	return sender.Send, err
}

// staleness is how far a backup of this standby may be behind. It refuses whatever would hide a longer lag.
func (s *Standby) staleness(spool *host.Spool, request shipping.Request) (time.Duration, error) {
	now, p := s.host.Clock.Elapsed(), s.progressOf(spool)
	switch {
	case request.Standby != 0:
		return 0, fault.New(fault.Invalid, "this server is a follower itself; follow the one that it follows")
	case !p.isCurrent(now):
		return 0, fault.New(fault.Unavailable, "this follower is not current; back up the server that it follows, or promote it first")
	}
	return now - p.currentAt, nil
}
