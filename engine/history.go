package engine

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
)

const (
	minHistoryAge, maxHistoryAge     = time.Minute, 3650 * 24 * time.Hour
	minHistoryBytes, maxHistoryBytes = 1 << 20, 256 << 30
)

// HistorySettings say what a spool keeps of its past.
type HistorySettings struct {
	// Enabled is true by default. Turning it off erases the history.
	Enabled bool
	// KeepPayloads is what replay needs. It is false by default.
	KeepPayloads bool
	// MaxAge is whole seconds, from a minute to 3,650 days, and 24 hours by default.
	MaxAge time.Duration
	// MaxBytes is from 1 MiB to 256 GiB, and 1 GiB by default.
	MaxBytes int64
}

func newHistorySettings(s history.Settings) HistorySettings {
	return HistorySettings{Enabled: !s.Off, KeepPayloads: s.Payloads, MaxAge: s.MaxAge, MaxBytes: s.MaxBytes}
}

// changedHistory applies an edit to the stored settings, and checks the result. A size
// that was set under a larger plan may stay, so that the other settings can still be
// changed.
func changedHistory(record catalog.History, plan Plan, edit func(*HistorySettings)) (catalog.History, error) {
	const scope = " (fixed bound, scope: spool)"
	s := newHistorySettings(record.Settings())
	allowed := max(s.MaxBytes, catalog.DefaultHistoryBytes, plan.StoredBytes)
	edit(&s)
	switch {
	case s.MaxAge < minHistoryAge || s.MaxAge > maxHistoryAge || s.MaxAge%time.Second != 0:
		return record, fault.New(fault.Invalid, "history's age must be %.0f to %.0f whole seconds, which is 3,650 days"+scope, minHistoryAge.Seconds(), maxHistoryAge.Seconds())
	case s.MaxBytes < minHistoryBytes || s.MaxBytes > maxHistoryBytes:
		return record, fault.New(fault.Invalid, "history's size must be %d to %d bytes, which is 1 MiB to 256 GiB"+scope, minHistoryBytes, maxHistoryBytes)
	case plan.StoredBytes > 0 && s.MaxBytes > allowed:
		return record, fault.New(fault.Invalid, "history's size must be at most %d bytes (plan limit, scope: spool)", allowed)
	}
	return catalog.History{Off: !s.Enabled, Payloads: s.KeepPayloads, MaxSeconds: int64(s.MaxAge / time.Second), MaxBytes: s.MaxBytes}, nil
}

// HistoryInfo describes a spool's history, as its primary has it.
type HistoryInfo struct {
	HistorySettings
	// First and Last are the entries that it covers, or 0 if it has none.
	First, Last uint64
	// Since is the time of its oldest event.
	Since time.Time
	// PayloadsSince is the time from which a purge can be undone, or zero.
	PayloadsSince time.Time
	// Bytes is what counts towards MaxBytes.
	Bytes int64
	Gaps  []Gap
}

// Gap is entries that history lacks.
type Gap struct{ First, Last uint64 }

// History describes what the spool keeps of its past.
func (s *Spool) History(ctx context.Context) (HistoryInfo, error) {
	recorder, err := recorderOf(ctx, s.hosted)
	if errors.Is(err, errNoHistory) {
		return HistoryInfo{HistorySettings: newHistorySettings(catalog.History{Off: true}.Settings())}, nil
	} else if err != nil {
		return HistoryInfo{}, err
	}
	info := HistoryInfo{HistorySettings: newHistorySettings(recorder.Settings())}
	reader, err := recorder.Reader(ctx)
	if errors.Is(err, history.ErrOff) {
		return info, nil
	} else if err != nil {
		return HistoryInfo{}, recorder.Classify(err)
	}
	if reader.First <= reader.Last {
		info.First, info.Last = reader.First, reader.Last
	}
	extent := reader.Extent()
	info.Since, info.PayloadsSince, info.Bytes = extent.Since.Time(), extent.PayloadsSince.Time(), extent.Bytes
	for _, gap := range reader.Gaps() {
		info.Gaps = append(info.Gaps, Gap(gap))
	}
	return info, nil
}

// ConfigureHistory changes the settings, from any node, and returns once the
// primary has acted on them. It may call edit more than once.
func (s *Spool) ConfigureHistory(ctx context.Context, edit func(*HistorySettings)) error {
	if !s.node.host.FS.IsOS() {
		return errNoHistory
	}
	err := s.node.cluster.EditSpool(s.hosted, func(change *catalog.Change, record *catalog.Spool) (err error) {
		record.History, err = changedHistory(record.History, Plan(change.Base.CapsOf(record.Account)), edit)
		return err
	})
	if err != nil {
		return err
	}
	if _, err := settleHistory.OnPrimary(ctx, s.hosted, struct{}{}); err != nil {
		return fault.New(fault.Unconfirmed, "the settings are stored, but history has yet to act on them; see the server's log")
	}
	return nil
}

var settleHistory = cluster.NewRead("settle history", func(ctx context.Context, s *host.Spool, none struct{}) (struct{}, error) {
	recorder, err := recorderOf(ctx, s)
	if err != nil {
		return none, err
	}
	return none, recorder.Classify(recorder.Maintain(ctx))
})

var errNoHistory = fault.New(fault.HistoryDisabled, "the spool keeps no history, as Options.FS is not the operating system's")

// recorderOf returns the primary's history recorder. It first waits for an empty command to
// commit, so the recorder's log has every change that was answered before the call.
func recorderOf(ctx context.Context, s *host.Spool) (*history.Recorder, error) {
	r, err := s.Primary(ctx)
	if err != nil {
		return nil, err
	}
	if r.History() == nil {
		return nil, errNoHistory
	}
	return r.History(), nil
}

// readHistory returns a reader that has every change which was answered before the call.
func (s *Spool) readHistory(ctx context.Context) (*history.Recorder, *history.Reader, error) {
	recorder, err := recorderOf(ctx, s.hosted)
	if err != nil {
		return nil, nil, err
	}
	reader, err := recorder.Reader(ctx)
	return recorder, reader, recorder.Classify(err)
}
