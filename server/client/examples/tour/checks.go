package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/server/client"
)

func (t *tour) stored(ctx context.Context, queue string) ([]client.StoredMessage, error) {
	page, err := t.Search(ctx, queue, client.SearchQuery{Limit: 1000})
	return page.Items, err
}

// checkCommits finds one invoice and one mail for each order, within the order's trace.
func (t *tour) checkCommits(ctx context.Context) error {
	for _, queue := range []string{"invoices", "mails"} {
		messages, err := t.stored(ctx, queue)
		if err != nil {
			return err
		}
		traced := map[string]bool{}
		for _, m := range messages {
			if m.Headers["traceparent"] == trace {
				traced[*m.Body] = true
			}
		}
		if len(messages) != orders || len(traced) != orders {
			return fmt.Errorf("%s has %d messages, for %d of %d orders", queue, len(messages), len(traced), orders)
		}
	}
	return nil
}

func (t *tour) checkCaps(context.Context) error {
	if t.busiest[""] != queueCap {
		return fmt.Errorf("at most %d orders ran at once, under a cap of %d", t.busiest[""], queueCap)
	}
	for tenant, peak := range t.busiest {
		if tenant != "" && peak > tenantCap {
			return fmt.Errorf("%d orders of %s ran at once, under a cap of %d", peak, tenant, tenantCap)
		}
	}
	return nil
}

func (t *tour) checkReminders(ctx context.Context) error {
	queue, err := t.Queue(ctx, "reminders")
	if err == nil && (queue.Stats.Total != tenants || queue.Stats.Delayed != tenants) {
		return fmt.Errorf("%d tenants have these reminders: %+v", tenants, queue.Stats)
	}
	return err
}

// checkTicks wants each tick to be the first one after the message before it was sent.
// That allows only for those that a failover has made into one.
func (t *tour) checkTicks(ctx context.Context) error {
	messages, err := t.stored(ctx, "ticks")
	if err != nil {
		return err
	}
	if len(messages) < 3 {
		return fmt.Errorf("there were only %d ticks", len(messages))
	}
	for i, m := range messages[1:] {
		want := messages[i].CreatedAt.Truncate(tickEvery).Add(tickEvery).Format(time.RFC3339)
		if got := m.Headers["BobbinScheduledAt"]; got != want {
			return fmt.Errorf("message %s is for the tick at %s, and not %s", m.ID, got, want)
		}
	}
	return nil
}

func (t *tour) sendThroughSQS(ctx context.Context) error {
	body := `{"QueueUrl": "` + t.url + `/000000000000/scans", "MessageBody": "urgent",
		"MessageAttributes": {"BobbinPriority": {"DataType": "Number", "StringValue": "9"}}}`
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Amz-Target", "AmazonSQS.SendMessage")
	request.Header.Set("Content-Type", "application/x-amz-json-1.0")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		err = errors.New("SQS answered " + reply.Status)
	}
	return errors.Join(err, reply.Body.Close())
}

// checkScans resumes their queue, fails the urgent one, and finds it by its error and by its MessageId.
func (t *tour) checkScans(ctx context.Context) error {
	early, err := t.Receive(ctx, "scans", 0)
	if err != nil || early != nil {
		return errors.Join(err, errors.New("a paused queue must deliver nothing"))
	}
	if err := t.UpdateQueue(ctx, "scans", "", client.Settings{Paused: new(false)}); err != nil {
		return err
	}
	scans, err := t.ReceiveBatch(ctx, "scans", 2, 0)
	if err != nil || len(scans) != 2 || string(scans[0].Payload) != "urgent" || len(scans[1].Payload) != 1<<20 {
		return errors.Join(err, errors.New("the urgent scan must come before the large one"))
	}
	if err := t.FailWith(ctx, scans[0].Lease, "the page is blank"); err != nil {
		return err
	}
	failed, err := t.Messages(ctx, "scans", client.MessageQuery{Error: "blank"})
	if err != nil || len(failed.Items) != 1 {
		return errors.Join(err, errors.New("one scan must have that error"))
	}
	found, err := t.Message(ctx, "scans", failed.Items[0].SQSMessageID)
	if err != nil || found.Headers["BobbinPriority"] != "9" {
		return errors.Join(err, errors.New("its MessageId must lead to its attributes"))
	}
	return nil
}
