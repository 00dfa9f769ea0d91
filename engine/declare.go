package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// declaration changes a queue's settings only if they are still From, which is nil for no queue.
type declaration struct {
	Queue string
	From  *Settings
	To    Settings
}

var (
	readSettings = cluster.NewRead("settings", func(ctx context.Context, s *host.Spool, queue string) (*Settings, error) {
		return host.Decide(ctx, s, func(d *state.Decision) (*Settings, error) { return settingsIn(d, queue) })
	})
	declareSettings = cluster.NewWrite("declare", func(ctx context.Context, s *host.Spool, in declaration) (bool, error) {
		return host.Decide(ctx, s, func(d *state.Decision) (current bool, err error) {
			stored, err := settingsIn(d, in.Queue)
			switch {
			case err != nil || (stored == nil) != (in.From == nil) || (stored != nil && *stored != *in.From):
				return false, err
			case stored == nil:
				_, err = d.CreateQueue(in.Queue, event.Config{Settings: in.To}, 0)
				return true, err
			}
			return true, d.UpdateQueue(in.Queue, "", func(event.Settings) event.Settings { return in.To })
		})
	})
)

func settingsIn(d *state.Decision, queue string) (*Settings, error) {
	switch found, err := d.Queue(queue); {
	case err != nil:
		return nil, nil //nolint:nilerr // It can only be missing.
	case found.Draining:
		return nil, fault.New(fault.QueueDraining, "queue %q is draining, and will be deleted once it is empty", queue)
	default:
		return &found.Config.Settings, nil
	}
}

// QueueSettings returns a queue's from any node, or nil if it is missing. A draining queue is refused.
func (s *Spool) QueueSettings(ctx context.Context, name string) (*Settings, error) {
	return readSettings.OnPrimary(ctx, s.hosted, name)
}

// DeclareQueue gives a queue the settings that edit makes of its own, or makes it
// from DefaultSettings if it is missing. It works from any node, and runs edit
// again if the settings have changed meanwhile. A draining queue is refused, and
// so is a retention that would expire stored messages, as fault.ConsentNeeded.
func (s *Spool) DeclareQueue(ctx context.Context, name string, edit func(*Settings)) error {
	return s.declareQueue(ctx, name, edit, false)
}

// ForceDeclareQueue is DeclareQueue with consent to what the new retention expires.
func (s *Spool) ForceDeclareQueue(ctx context.Context, name string, edit func(*Settings)) error {
	return s.declareQueue(ctx, name, edit, true)
}

func (s *Spool) declareQueue(ctx context.Context, name string, edit func(*Settings), force bool) error {
	for {
		from, err := s.QueueSettings(ctx, name)
		if err != nil {
			return err
		}
		to := DefaultSettings()
		if from != nil {
			to = *from
		}
		edit(&to)
		if from != nil && to == *from {
			return nil
		}
		if from != nil && catalog.IsShorter(to.Retention, from.Retention) && !force {
			if err := s.node.cluster.RefuseLoss(ctx, cluster.Shrinkage{Spool: s.hosted.Record(), Queue: name, Retention: to.Retention}); err != nil {
				return err
			}
		}
		done, err := declareSettings.OnPrimary(ctx, s.hosted, declaration{name, from, to})
		if done || err != nil {
			return err
		}
	}
}
