package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

const (
	natsMode    = "serve-nats"
	natsTimeout = time.Minute
)

// jetStream is a work-queue stream on file, which syncs before every reply.
var jetStream = load.System{Name: "nats", Replicates: true, Command: natsCommand, Connect: connectNATS}

func natsCommand(node *fleet.Node) (*exec.Cmd, error) {
	config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream { store_dir: %q, sync_interval: always }\n", node.Name, node.Address, node.Data())
	if node.Peers != nil {
		config += fmt.Sprintf("cluster { name: race, listen: %q, routes: [\"nats://%s\"] }\n", node.Peers[node.Index], strings.Join(node.Peers, `", "nats://`))
	}
	path := filepath.Join(node.Data(), "nats.conf")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		return nil, err
	}
	return runSelf(natsMode, path)
}

func serveNATS(configPath string) error {
	options, err := server.ProcessConfigFile(configPath)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	return nil
}

// workQueue shares one connection among all callers, as NATS's client is meant to.
type workQueue struct {
	conn     *nats.Conn
	streams  jetstream.JetStream
	consumer jetstream.Consumer
	name     string
}

// connectNATS connects to the stream's leader, if there is a choice.
func connectNATS(ctx context.Context, addresses []string, name string) (_ load.Queue, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // A cluster that is forming leaves requests unanswered.
	defer cancel()
	for _, address := range addresses {
		q := workQueue{name: name}
		q.conn, err = nats.Connect("nats://"+address, nats.NoReconnect())
		if err != nil {
			return nil, err
		}
		leads, err := q.open(ctx, len(addresses))
		if err == nil && leads {
			return q, nil
		}
		q.Close()
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("the stream has no leader")
}

func (q *workQueue) open(ctx context.Context, replicas int) (leads bool, err error) {
	q.streams, err = jetstream.New(q.conn)
	if err != nil {
		return false, err
	}
	stream, err := q.streams.CreateStream(ctx, jetstream.StreamConfig{
		Name: q.name, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.FileStorage, Replicas: replicas, AllowAtomicPublish: true,
	})
	if err != nil {
		return false, err
	}
	q.consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: group, AckPolicy: jetstream.AckExplicitPolicy, AckWait: time.Hour, MaxAckPending: -1,
	})
	cluster := stream.CachedInfo().Cluster
	return replicas == 1 || (cluster != nil && cluster.Leader == q.conn.ConnectedServerName()), err
}

// Send publishes several as an atomic batch, which is NATS's fastest durable way.
func (q workQueue) Send(_ context.Context, payloads [][]byte) error {
	message := &nats.Msg{Subject: q.name, Data: payloads[0]}
	if len(payloads) > 1 {
		message.Header = nats.Header{server.JSBatchId: {rand.Text()}}
		for index, payload := range payloads {
			message.Data = payload
			message.Header.Set(server.JSBatchSeq, strconv.Itoa(index+1))
			if index == len(payloads)-1 {
				message.Header.Set(server.JSBatchCommit, "1")
			} else if err := q.conn.PublishMsg(message); err != nil {
				return err
			}
		}
	}
	reply, err := q.conn.RequestMsg(message, natsTimeout)
	if err != nil {
		return err
	}
	var answer server.JSPubAckResponse
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return err
	}
	return answer.ToError()
}

func (q workQueue) Receive(_ context.Context, count int, visit func([]byte)) (ackSubjects []string, err error) {
	batch, err := q.consumer.Fetch(count, jetstream.FetchMaxWait(load.PollWait))
	if err != nil {
		return nil, err
	}
	for message := range batch.Messages() {
		visit(message.Data())
		ackSubjects = append(ackSubjects, message.Reply())
	}
	return ackSubjects, batch.Error()
}

// Ack has only the last confirmed, as the server takes them in order.
func (q workQueue) Ack(_ context.Context, ackSubjects []string) error {
	last := len(ackSubjects) - 1
	for _, subject := range ackSubjects[:last] {
		if err := q.conn.Publish(subject, server.AckAck); err != nil {
			return err
		}
	}
	_, err := q.conn.Request(ackSubjects[last], server.AckAck, natsTimeout)
	return err
}

func (q workQueue) InBulk() load.Queue               { return unacked{q} }
func (q workQueue) Delete(ctx context.Context) error { return q.streams.DeleteStream(ctx, q.name) }
func (q workQueue) Close()                           { q.conn.Close() }
