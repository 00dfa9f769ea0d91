package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	// answerLimit is how long a healthy majority may take to answer, whatever happens to the other node.
	answerLimit = 5 * time.Second
	probeQueue  = "probe"
	probePause  = 10 * time.Millisecond
)

// probe sends small messages to one spool through one node, and times the answers.
type probe struct {
	node  *fleet.Node
	spool string
	// pause is between one answer and the next send.
	pause time.Duration

	// longest is the greatest wait for an answer, and cause the last error within that wait.
	longest time.Duration
	cause   error
	// unconfirmed counts the 500s.
	unconfirmed int
}

// run probes until stop is closed, and at least once. It gives up if an answer takes longer than limit.
func (p *probe) run(ctx context.Context, stop <-chan struct{}, limit time.Duration) error {
	return fleet.WithClient(p.node.URL(), p.spool, func(c *client.Client) error {
		for {
			began := time.Now()
			cause := p.awaitAnswer(ctx, c, limit)
			if waited := time.Since(began); waited > p.longest {
				p.longest, p.cause = waited, cause
			}
			if p.longest >= limit {
				return fmt.Errorf("no progress: spool %s gave no answer through %s for %s: %w", p.spool, p.node.Name, limit, p.cause)
			}
			select {
			case <-stop:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(p.pause):
			}
		}
	})
}

// awaitAnswer sends until a message is stored, or refused for lack of room. It
// returns the last error on the way.
func (p *probe) awaitAnswer(ctx context.Context, c *client.Client, limit time.Duration) (cause error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cause = errors.New("a send did not return")
	for {
		_, err := c.Send(ctx, probeQueue, client.Message{})
		if err == nil || hasStatus(err, http.StatusInsufficientStorage) || ctx.Err() != nil {
			return cause
		}
		cause = err
		if hasStatus(err, http.StatusInternalServerError) {
			p.unconfirmed++
		}
		fleet.Sleep(ctx, probePause)
	}
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status == status
}

// watch lets some time pass. If at most one node is harmed, each of the others
// must meanwhile get answers from every spool that does not depend on that node.
func (s *injector) watch(ctx context.Context, length time.Duration) {
	stop := make(chan struct{})
	var probes []*probe
	var running sync.WaitGroup
	for _, n := range s.Nodes {
		for _, spool := range spools {
			if len(s.harmed) > 1 || s.harmed[n.Name] || (spool.replicas == 1 && s.harmed[spool.primary]) {
				continue
			}
			p := &probe{node: n, spool: spool.name, pause: meanPause}
			probes = append(probes, p)
			running.Go(func() {
				if err := p.run(ctx, stop, answerLimit); err != nil {
					s.record(fmt.Errorf("at %.3fs: %w", s.now().Seconds(), err))
				}
			})
		}
	}
	fleet.Sleep(ctx, length)
	close(stop)
	running.Wait()
	for _, p := range probes {
		s.longestWait = max(s.longestWait, p.longest)
	}
	if len(probes) > 0 {
		s.watched++
	}
}
