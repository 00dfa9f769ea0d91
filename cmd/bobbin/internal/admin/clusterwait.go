package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	askEvery = 250 * time.Millisecond
	// steadyFor is how long a cluster must look well. A replica counts as current
	// until it has been silent for a second, so one look could miss a restart.
	steadyFor = 1500 * time.Millisecond
)

// awaitCluster returns the status once it is safe to stop the next node. It waits
// through errors that a restart explains, as it may be asking the node that restarts.
func (s *session) awaitCluster(ctx context.Context, timeout time.Duration) (client.Cluster, error) {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// lastObstacle is the one that was reported last, and wellSince is zero while there is any.
	var lastObstacle error
	var wellSince time.Time
	for {
		cluster, obstacle := s.Admin().Cluster(waiting)
		switch {
		case ctx.Err() != nil:
			return cluster, ctx.Err()
		case waiting.Err() != nil:
			return cluster, gaveUp(timeout, lastObstacle, wellSince)
		case obstacle == nil:
			obstacle = shortfall(cluster)
		case !mayPass(obstacle):
			return cluster, obstacle
		}

		switch {
		case obstacle != nil:
			if lastObstacle == nil || obstacle.Error() != lastObstacle.Error() {
				fmt.Fprintln(s.Err, "waiting:", cli.Printable(obstacle.Error()))
			}
			lastObstacle, wellSince = obstacle, time.Time{}
		case wellSince.IsZero():
			wellSince = time.Now()
		case time.Since(wellSince) >= steadyFor:
			return cluster, nil
		}

		select {
		case <-time.After(askEvery):
		case <-waiting.Done():
		}
	}
}

func gaveUp(timeout time.Duration, obstacle error, wellSince time.Time) error {
	switch {
	case !wellSince.IsZero():
		obstacle = fmt.Errorf("the cluster is well, but has not yet been so for %s", steadyFor)
	case obstacle == nil:
		obstacle = errors.New("the server did not answer")
	}
	return fmt.Errorf("gave up after %s: %w", cli.FormatDuration(timeout), obstacle)
}

// mayPass is false for an error that waiting cannot mend, such as a wrong key.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusTooManyRequests
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted
}

// shortfall names the first thing that keeps a cluster from its full strength, or is nil.
func shortfall(cluster client.Cluster) error {
	for _, node := range cluster.Nodes {
		if state := nodeState(node); state != "up" {
			return fmt.Errorf("node %s is %s", node.Name, state)
		}
	}
	if state := spoolState(cluster.Catalog); state != "ok" {
		return fmt.Errorf("the catalog shows %q", state)
	}
	for _, spool := range cluster.Spools {
		if state := spoolState(spool); state != "ok" {
			return fmt.Errorf("spool %s of account %s shows %q", spool.Name, spool.Account, state)
		}
	}
	return nil
}
