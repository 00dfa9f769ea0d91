package main

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

const (
	redisServer = "redis-server"
	group       = "workers"
	field       = "p"
)

// redisStreams syncs its log before every reply, as Bobbin does.
var redisStreams = load.System{
	Name: "redis",
	Command: func(node *fleet.Node) (*exec.Cmd, error) {
		host, port, err := net.SplitHostPort(node.Address)
		return exec.Command(redisServer, "--bind", host, "--port", port, "--dir", node.Data(),
			"--appendonly", "yes", "--appendfsync", "always", "--save", ""), err
	},
	Connect: connectRedis,
}

type stream struct {
	client *redis.Client
	key    string
	noAck  bool
}

func connectRedis(ctx context.Context, addresses []string, key string) (load.Queue, error) {
	address := addresses[0]
	probe, err := net.Dial("tcp", address) // The client's own dialling backs off, which would count as restart time.
	if err != nil {
		return nil, err
	}
	_ = probe.Close()
	s := stream{client: redis.NewClient(&redis.Options{Addr: address, PoolSize: 128, MaxRetries: -1, Protocol: 2, ReadTimeout: time.Minute}), key: key}
	if err := s.client.XGroupCreateMkStream(ctx, key, group, "0").Err(); err != nil && !redis.HasErrorPrefix(err, "BUSYGROUP") {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s stream) Send(ctx context.Context, payloads [][]byte) error {
	_, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, payload := range payloads {
			pipe.Do(ctx, "XADD", s.key, "*", field, payload)
		}
		return nil
	})
	return err
}

func (s stream) Receive(ctx context.Context, count int, visit func([]byte)) (ids []string, err error) {
	streams, err := s.client.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: group, Consumer: "worker", Streams: []string{s.key, ">"}, Count: int64(count), Block: load.PollWait, NoAck: s.noAck,
	}).Result()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, entry := range streams[0].Messages {
		payload, _ := entry.Values[field].(string)
		visit([]byte(payload))
		ids = append(ids, entry.ID)
	}
	return ids, nil
}

// Ack also deletes, as a stream would otherwise keep every entry.
func (s stream) Ack(ctx context.Context, ids []string) error {
	_, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.XAck(ctx, s.key, group, ids...)
		pipe.XDel(ctx, s.key, ids...)
		return nil
	})
	return err
}

func (s stream) InBulk() load.Queue {
	s.noAck = true
	return unacked{s}
}

func (s stream) Delete(ctx context.Context) error { return s.client.Del(ctx, s.key).Err() }
func (s stream) Close()                           { _ = s.client.Close() }
