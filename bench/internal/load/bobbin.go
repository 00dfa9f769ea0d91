package load

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

// Bobbin is a server that the harness starts, with default settings.
func Bobbin(binary string) System {
	return System{Name: "bobbin", Command: fleet.Bobbin(binary), Replicates: true, binary: binary, url: httpURL}.through(connectNative)
}

// BobbinAt is a server that is running already.
func BobbinAt(url string) System {
	return System{Name: "bobbin", url: func(string) string { return strings.TrimSuffix(url, "/") }}.through(connectNative)
}

// ConnectNative is the Connect of any lone server with Bobbin's native API.
func ConnectNative(ctx context.Context, addresses []string, queue string) (Queue, error) {
	return connectNative(ctx, httpURL(addresses[0]), queue)
}

func httpURL(address string) string { return "http://" + address }

// through returns the system with its Connect set to use one API. On a cluster
// that connects to the primary, so no call is passed from node to node.
func (s System) through(connect connector) System {
	s.Connect = func(ctx context.Context, addresses []string, queue string) (_ Queue, err error) {
		var primary int
		if len(addresses) > 1 {
			primary, err = settledPrimary(ctx, addresses[0], len(addresses))
			if err != nil {
				return nil, err
			}
		}
		return connect(ctx, s.url(addresses[primary]), queue)
	}
	return s
}

type nativeQueue struct {
	*client.Client
	name string
}

func connectNative(ctx context.Context, url, queue string) (Queue, error) {
	return connectTrusting(ctx, url, queue, nil)
}

func connectTrusting(ctx context.Context, url, queue string, trust *tls.Config) (Queue, error) {
	c, err := client.New(url, client.Options{TLS: trust, Attempts: 1}) // A retry would hide a failure.
	if err != nil {
		return nil, err
	}
	if _, err := c.CreateQueue(ctx, queue, client.Settings{}); err != nil && client.KindOf(err) != "queue_exists" {
		c.Close()
		return nil, err
	}
	return nativeQueue{c, queue}, nil
}

func (q nativeQueue) Send(ctx context.Context, payloads [][]byte) error {
	if len(payloads) == 1 {
		_, err := q.Client.Send(ctx, q.name, client.Message{Payload: payloads[0]})
		return err
	}
	messages := make([]client.Message, 0, 100) // The usual batch stays on the stack.
	for _, payload := range payloads {
		messages = append(messages, client.Message{Payload: payload})
	}
	_, err := q.SendBatch(ctx, q.name, messages)
	return err
}

func (q nativeQueue) Receive(ctx context.Context, count int, visit func([]byte)) ([]string, error) {
	if count == 1 {
		delivery, err := q.Client.Receive(ctx, q.name, PollWait)
		if delivery == nil {
			return nil, err
		}
		visit(delivery.Payload)
		return []string{delivery.Lease}, nil
	}
	deliveries, err := q.ReceiveBatch(ctx, q.name, count, PollWait)
	leases := make([]string, len(deliveries))
	for i := range deliveries {
		visit(deliveries[i].Payload)
		leases[i] = deliveries[i].Lease
	}
	return leases, err
}

func (q nativeQueue) Ack(ctx context.Context, leases []string) error {
	if len(leases) == 1 {
		return q.Client.Ack(ctx, leases[0])
	}
	result, err := q.AckBatch(ctx, leases)
	if err == nil && len(result.Stale) > 0 {
		return fmt.Errorf("%d fresh leases were stale", len(result.Stale))
	}
	return err
}

func (q nativeQueue) Delete(ctx context.Context) error { return q.DeleteQueue(ctx, q.name, "") }
