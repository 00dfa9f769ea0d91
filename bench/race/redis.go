package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"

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

// checkRedis refuses an old Redis, against which a race would flatter Bobbin.
// Redis 8.2 is the first that acks and deletes in one command.
func checkRedis(ctx context.Context) error {
	const advice = "put conda-forge's redis-server first on the PATH, or leave redis out of -systems"
	command := exec.CommandContext(ctx, redisServer, "--version")
	output, err := command.Output()
	if err != nil {
		return fmt.Errorf("the race needs Redis 8.2 or later: %w; %s", err, advice)
	}
	var major, minor int
	if _, err := fmt.Sscanf(string(output), "Redis server v=%d.%d", &major, &minor); err != nil || major < 8 || (major == 8 && minor < 2) {
		version, _, _ := strings.Cut(strings.TrimSpace(string(output)), " sha=")
		return fmt.Errorf("the race needs Redis 8.2 or later, and %s is %q; %s", command.Path, version, advice)
	}
	return nil
}

type stream struct {
	*respPool
	key string
	// readOptions are those of XREADGROUP, but for COUNT.
	readOptions []string
}

func connectRedis(_ context.Context, addresses []string, key string) (load.Queue, error) {
	s := stream{&respPool{address: addresses[0]}, key, []string{"BLOCK", fmt.Sprint(load.PollWait.Milliseconds()), "STREAMS", key, ">"}}
	err := s.exchange(func(c *respConn) { c.command(0, "XGROUP", "CREATE", key, group, "0", "MKSTREAM") }, (*respConn).status)
	if err != nil && !strings.Contains(err.Error(), "-BUSYGROUP") {
		return nil, err
	}
	return s, nil
}

func (s stream) Send(_ context.Context, payloads [][]byte) error {
	return s.exchange(func(c *respConn) {
		for _, payload := range payloads {
			c.command(1, "XADD", s.key, "*", field)
			c.output = appendWord(c.output, payload)
		}
	}, func(c *respConn) {
		for range payloads {
			c.bulk()
		}
	})
}

func (s stream) Receive(_ context.Context, count int, visit func([]byte)) (ids []string, err error) {
	err = s.exchange(func(c *respConn) {
		c.commandWith(s.readOptions, "XREADGROUP", "GROUP", group, "worker", "COUNT", strconv.Itoa(count))
	}, func(c *respConn) { ids = readEntries(c, visit) })
	return ids, err
}

// readEntries reads a null, or [[key, [[id, [field, payload]], ...]]].
func readEntries(c *respConn, visit func([]byte)) (ids []string) {
	if c.array() <= 0 {
		return nil
	}
	c.array()
	c.bulk()
	ids = make([]string, max(0, c.array()))
	var allIDs strings.Builder // One string serves the whole batch, as in Bobbin's client.
	allIDs.Grow(len(ids) * usualIDBytes)
	for i := range ids {
		c.array()
		start := allIDs.Len()
		allIDs.Write(c.bulk())
		ids[i] = allIDs.String()[start:]
		c.array()
		c.bulk()
		visit(c.bulk())
	}
	return ids
}

const usualIDBytes = len("1700000000000-999")

// Ack also deletes, as a stream would otherwise keep every entry.
func (s stream) Ack(_ context.Context, ids []string) error {
	var deleted int
	err := s.exchange(func(c *respConn) {
		c.commandWith(ids, "XACKDEL", s.key, group, "IDS", strconv.Itoa(len(ids)))
	}, func(c *respConn) {
		for range c.array() {
			if c.integer() == 1 {
				deleted++
			}
		}
	})
	if err == nil && deleted != len(ids) {
		return fmt.Errorf("of %d fresh entries, only %d were acked and deleted", len(ids), deleted)
	}
	return err
}

func (s stream) InBulk() load.Queue {
	s.readOptions = append([]string{"NOACK"}, s.readOptions...)
	return unacked{s}
}

func (s stream) Delete(context.Context) error {
	return s.exchange(func(c *respConn) { c.command(0, "DEL", s.key) }, func(c *respConn) { c.integer() })
}
