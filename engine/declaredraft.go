package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Draft is an empty spool that is stored nowhere, in an account that need not exist. It answers
// as a new Spool would, so that declarations can be checked before anything is made for them.
type Draft struct {
	account cluster.AccountDraft
	empty   *state.State
}

// Draft fails if an account could not be made or changed to the one given, and then get so many more spools.
func (n *Node) Draft(info AccountInfo, newSpools int) (*Draft, error) {
	account, err := n.cluster.DraftAccount(catalog.Account(info), newSpools)
	if err != nil {
		return nil, err
	}
	return &Draft{account, state.New(state.Caps{Retention: account.Caps().Retention, Format: n.host.Format()})}, nil
}

// Plan returns the caps that the account would have.
func (s *Draft) Plan() Plan { return Plan(s.account.Caps()) }

// CheckOwnConfig refuses a change that no spool of the account could be given.
func (s *Draft) CheckOwnConfig(from, to SpoolConfig) error {
	if to.Replication.Replicas != from.Replication.Replicas {
		if err := s.account.CheckReplicas(to.Replication.Replicas); err != nil {
			return err
		}
	}
	_, err := changedHistory(catalog.History{MaxBytes: from.History.MaxBytes}, s.Plan(), func(h *HistorySettings) { *h = to.History })
	return err
}

// CheckRetention refuses one that no queue of the account could be given.
func (s *Draft) CheckRetention(ctx context.Context, queue string, retention time.Duration) error {
	config := Config{Settings: DefaultSettings()}
	config.Retention = retention
	return s.CheckConfig(ctx, queue, config)
}

// decision returns one whose events are never applied.
func (s *Draft) decision() *state.Decision {
	d := new(state.Decision)
	d.Begin(s.empty, 0)
	return d
}

// OwnConfig returns that of a new spool.
func (*Draft) OwnConfig() SpoolConfig { return DefaultSpoolConfig() }

// WouldLose lists nothing.
func (*Draft) WouldLose(context.Context, SpoolConfig) ([]string, error) { return nil, nil }

// Queue finds none.
func (s *Draft) Queue(_ context.Context, name string) (QueueInfo, error) {
	_, err := s.decision().Queue(name)
	return QueueInfo{}, err
}

// Topic finds none.
func (s *Draft) Topic(_ context.Context, name string) (TopicInfo, error) {
	_, err := s.decision().Topic(name)
	return TopicInfo{}, err
}

// CheckConfig is that of a Spool.
func (s *Draft) CheckConfig(_ context.Context, queue string, config Config) error {
	_, err := s.decision().CreateQueue(queue, config.stored(), 0)
	return err
}

// CheckTopicConfig is that of a Spool.
func (s *Draft) CheckTopicConfig(_ context.Context, topic string, config TopicConfig) error {
	_, err := s.decision().CreateTopic(topic, config.stored(), false)
	return err
}
