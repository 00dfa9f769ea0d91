//go:build overload

package main

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestOverloadOfTheLinksSlowsProducersAndElectsNobody(t *testing.T) {
	c := &cluster{t: t} // Not in parallel: another overload in this process would delay the links' pings.
	for range 3 {
		c.plan()
	}
	const bytesASecond = 100e6 / 8
	throttlePeers(c, bytesASecond)
	c.start(c.nodes...)
	primary := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
	primary.run(t, "queue create q")
	primary.log.skipAll()

	batch := make([]client.Message, 100)
	for i := range batch {
		batch[i].Payload = make([]byte, 60_000)
	}
	const producers, batchesEach = 4, 3
	var sending sync.WaitGroup
	for i := range producers {
		through := c.nodes[i%len(c.nodes)].client(t, client.Options{Attempts: 1})
		sending.Go(func() {
			for range batchesEach {
				_, err := through.SendBatch(t.Context(), "q", batch)
				assert.NoError(t, err)
			}
		})
	}
	sending.Wait()
	require.EqualValues(t, producers*batchesEach*len(batch), primary.stored(t))
	log := primary.log.skipAll()
	require.NotContains(t, log, "changed role")
	require.NotContains(t, log, "a peer has come or gone")
}

// throttlePeers gives the way into each node, and the way back, a rate that all its connections share.
func throttlePeers(c *cluster, bytesASecond rate.Limit) {
	proxyPeers(c, func() io.Writer { return throttle{rate.NewLimiter(bytesASecond, 64<<10)} })
}

type throttle struct{ *rate.Limiter }

func (l throttle) Write(data []byte) (int, error) {
	time.Sleep(l.ReserveN(time.Now(), len(data)).Delay())
	return len(data), nil
}

// skipAll returns the lines that have arrived since the last wait.
func (l *processLog) skipAll() (lines string) {
	for len(l.lines) > 0 {
		lines += <-l.lines + "\n"
	}
	return lines
}

func TestOverloadOfRelayedCallsTakesNoMoreFiles(t *testing.T) {
	const fileLimit, clientsEach = 1024, 500
	c := planCluster(t, 3)
	c.dress = func(command *exec.Cmd) *exec.Cmd {
		command.Args = append([]string{"sh", "-c", fmt.Sprint("ulimit -n ", fileLimit, `; exec "$@"`), "sh"}, command.Args...)
		command.Path = "/bin/sh"
		return command
	}
	c.start(c.nodes...)
	primary := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
	primary.run(t, "queue create q")

	var sent, done sync.WaitGroup
	for _, m := range c.nodes {
		for range clientsEach {
			through := m.client(t, client.Options{Attempts: 1})
			sent.Add(1)
			done.Go(func() {
				_, err := through.Send(t.Context(), "q", client.Message{Payload: []byte("m")})
				assert.NoError(t, err)
				sent.Done()
				sent.Wait()
				delivery, err := through.Receive(t.Context(), "q", 0)
				if assert.NoError(t, err) && assert.NotNil(t, delivery) {
					assert.NoError(t, through.Ack(t.Context(), delivery.Lease))
				}
			})
		}
	}
	done.Wait()
	for _, m := range c.nodes {
		node, err := procfs.NewProc(m.Process.Pid)
		require.NoError(t, err)
		open, err := node.FileDescriptorsLen()
		require.NoError(t, err)
		require.Less(t, open, clientsEach+64, m.name)
	}
	require.Zero(t, primary.stored(t))
}
