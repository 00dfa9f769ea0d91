package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
)

// SpoolConfig is all that can be set on a spool.
type SpoolConfig struct {
	History     HistorySettings
	Replication Replication
}

// OwnConfig returns the spool's, from any node.
func (s *Spool) OwnConfig() SpoolConfig {
	record := s.hosted.Record()
	return SpoolConfig{
		History:     newHistorySettings(record.History.Settings()),
		Replication: Replication{Replicas: record.Replicas, RefuseSingleCopy: record.Placement.RefuseSingleCopy},
	}
}

// SetOwnConfig changes what differs from OwnConfig, from any node.
func (s *Spool) SetOwnConfig(ctx context.Context, to SpoolConfig) error {
	from := s.OwnConfig()
	if to.Replication != from.Replication {
		if err := s.Replicas().SetReplication(func(r *Replication) { *r = to.Replication }); err != nil {
			return err
		}
	}
	if to.History == from.History {
		return nil
	}
	return s.ConfigureHistory(ctx, func(h *HistorySettings) { *h = to.History })
}

// Check refuses a config that no spool can have.
func (c SpoolConfig) Check() error {
	_, err := changedHistory(catalog.History{}, Plan{}, func(h *HistorySettings) { *h = c.History })
	return err
}

// DefaultSpoolConfig returns that of a new spool.
func DefaultSpoolConfig() SpoolConfig {
	return SpoolConfig{History: newHistorySettings(catalog.History{}.Settings())}
}

// WouldLose lists, in words, what the spool would drop at once if it had a config. Any node can answer.
func (s *Spool) WouldLose(ctx context.Context, to SpoolConfig) (losses []string, err error) {
	from := s.OwnConfig()
	kept := to.Replication.Replicas
	if kept == 0 || kept == 2 { // Each of these keeps a third copy where there is a node for it.
		kept = 3
	}
	if copies := len(s.hosted.Record().Placement.Nodes); copies > kept && to.Replication.Replicas != from.Replication.Replicas {
		losses = append(losses, fmt.Sprintf("%d of its %d copies", copies-kept, copies))
	}
	if to.History == from.History {
		return losses, nil
	}
	if err := s.requireFormat2("a declared history"); err != nil {
		return nil, err
	}
	has, err := readHistoryExtent.OnPrimary(ctx, s.hosted, struct{}{})
	was, will := from.History, to.History
	switch {
	case err != nil || has.Since.IsZero():
	case !will.Enabled:
		losses = append(losses, "its history")
	case will.MaxAge < was.MaxAge && s.node.Clock().Wall().Sub(has.Since) > will.MaxAge, will.MaxBytes < min(was.MaxBytes, has.Bytes):
		losses = append(losses, "the older part of its history")
	}
	if !has.Since.IsZero() && will.Enabled && was.KeepPayloads && !will.KeepPayloads {
		losses = append(losses, "the payloads that replay and undo need")
	}
	return losses, err
}

type historyExtent struct {
	Since time.Time
	Bytes int64
}

var readHistoryExtent = cluster.NewRead("history extent", func(ctx context.Context, s *host.Spool, _ struct{}) (historyExtent, error) {
	recorder, err := recorderOf(ctx, s)
	if err != nil {
		return historyExtent{}, err
	}
	reader, err := recorder.Reader(ctx)
	if errors.Is(err, history.ErrOff) {
		return historyExtent{}, nil
	} else if err != nil {
		return historyExtent{}, recorder.Classify(err)
	}
	extent := reader.Extent()
	return historyExtent{extent.Since.Time(), extent.Bytes}, nil
})
