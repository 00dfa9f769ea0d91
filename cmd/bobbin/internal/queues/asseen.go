package queues

import (
	"context"
	"fmt"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// changes are by the kind of the server's refusal.
var changes = map[string]string{
	"queue_changed":  "More messages have arrived or failed, so nothing was changed. With --yes, the command takes all that it finds.",
	"queue_replaced": "The queue was deleted and made again, so nothing was changed.",
	"topic_replaced": "The topic was deleted and made again, so nothing was changed.",
}

// untilAsSeen runs an attempt, which looks, asks and acts. It runs it again for as long
// as the server refuses because things have changed while the question was open.
func untilAsSeen(s *cli.Session, attempt func() error) error {
	for {
		err := attempt()
		news, changed := changes[client.KindOf(err)]
		if !changed || s.Agreed() {
			return err
		}
		fmt.Fprintln(s.Err, news)
	}
}

// onQueueAsSeen is untilAsSeen for an attempt that starts from a queue's description.
func onQueueAsSeen(ctx context.Context, s *cli.Session, name string, attempt func(client.Queue) error) error {
	return untilAsSeen(s, func() error {
		q, err := s.Queue(ctx, name)
		if err != nil {
			return err
		}
		return attempt(q)
	})
}

// ifShown returns a count for the server to check, or nil if --yes has agreed to any.
func ifShown(s *cli.Session, count int64) *int64 {
	if s.Agreed() {
		return nil
	}
	return &count
}
