package web

import (
	"bufio"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

const (
	// maxUpstreamIdle is well short of the readTimeout at which the other node would close it.
	maxUpstreamIdle  = 60 * time.Second
	maxIdleUpstreams = 2048
)

// upstream is a connection on which requests are passed to a peer, one at a time.
type upstream struct {
	net.Conn
	reader *bufio.Reader
	head   []byte
	gone   <-chan struct{}
	// spent is set once its own half is closed.
	spent     bool
	idleSince time.Time
}

func (up *upstream) close() { _ = up.Close() }

func (up *upstream) isGone() bool {
	select {
	case <-up.gone:
		return true
	default:
		return false
	}
}

// upstreams keeps idle connections for each peer, for as long as that stays up.
type upstreams struct {
	mu     sync.Mutex
	idle   map[<-chan struct{}][]*upstream
	closed bool
}

func (all *upstreams) get(route engine.Route) (*upstream, error) {
	if up := all.take(route.Gone); up != nil {
		return up, nil
	}
	dialled, err := route.Dial(context.Background())
	if err != nil {
		return nil, err
	}
	return &upstream{Conn: dialled, reader: bufio.NewReaderSize(dialled, 8<<10), gone: route.Gone}, nil
}

func (all *upstreams) take(peer <-chan struct{}) *upstream {
	all.mu.Lock()
	defer all.mu.Unlock()
	for key, idle := range all.idle {
		for len(idle) > 0 && (idle[0].isGone() || time.Since(idle[0].idleSince) > maxUpstreamIdle) {
			idle[0].close()
			idle = idle[1:]
		}
		if all.idle[key] = idle; len(idle) == 0 {
			delete(all.idle, key)
		}
	}
	idle := all.idle[peer]
	if len(idle) == 0 {
		return nil
	}
	latest := idle[len(idle)-1]
	all.idle[peer] = slices.Delete(idle, len(idle)-1, len(idle))
	return latest
}

func (all *upstreams) put(up *upstream) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if up.spent || all.closed || len(all.idle[up.gone]) >= maxIdleUpstreams {
		up.close()
		return
	} else if all.idle == nil {
		all.idle = map[<-chan struct{}][]*upstream{}
	}
	up.idleSince, all.idle[up.gone] = time.Now(), append(all.idle[up.gone], up)
}

func (all *upstreams) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, idle := range all.idle {
		for _, up := range idle {
			up.close()
		}
	}
	all.idle, all.closed = nil, true
}
