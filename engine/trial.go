package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Trial is what a publish would do.
type Trial struct {
	// Subscriptions has the Name of each that wants the message, in order.
	// OfURLs has those of them that name no queue.
	Subscriptions, OfURLs []string
	// Passes is whether the filter that was tried lets it through.
	Passes bool
}

// TryPublish matches a message as Publish would, and stores nothing. It also tries a
// filter that no subscription need have. An empty one lets every message through.
func (s *Spool) TryPublish(ctx context.Context, topic string, message Message, filter string, filterOnBody bool) (Trial, error) {
	send, err := s.newPublish(topic, PublishOptions{}, []Message{message})
	if err != nil {
		return Trial{}, err
	}
	defer recycle(send)
	routes, err := s.routes(ctx, topic)
	if err != nil {
		return Trial{}, err
	}
	if err := routes.Prepare(send); err != nil {
		return Trial{}, err
	}
	passes, err := state.Passes(&send.Messages[0], filter, filterOnBody)
	names, ofURLs := send.Publish.Matched()
	return Trial{names, ofURLs, passes}, err
}
