package engine

import (
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const (
	// storeUseEvery is how far the stored time of a key's last use may fall behind.
	storeUseEvery = 10 * time.Minute
	// gatherUsesFor lets the first uses of many keys share one change to the catalog.
	gatherUsesFor = 2 * time.Second
)

// keyUses are the keys whose last use is to be stored.
type keyUses struct {
	mu  sync.Mutex
	due map[*Key]bool
}

// NoteUse is for whoever has admitted a request by the key. It is cheap, and never waits.
func (k *Key) NoteUse() {
	n := k.account.node
	now := n.Clock().Wall().Unix()
	if k.usedAt.Load() == now {
		return
	}
	k.usedAt.Store(now)
	if now-n.host.View().Used[k.record.ID].At < int64(storeUseEvery/time.Second) || n.host.Format() < event.Format2 {
		return
	}
	n.uses.mu.Lock()
	defer n.uses.mu.Unlock()
	if n.uses.due == nil {
		n.uses.due = map[*Key]bool{}
		n.Clock().At(n.Clock().Elapsed()+gatherUsesFor, func() { go n.storeUses() })
	}
	n.uses.due[k] = true
}

func (n *Node) storeUses() {
	n.uses.mu.Lock()
	due := n.uses.due
	n.uses.due = nil
	n.uses.mu.Unlock()
	_ = n.cluster.Change(func(change *catalog.Change) error { // If it fails, the next use tries again.
		for key := range due {
			if at := key.usedAt.Load(); at > change.Base.Used[key.record.ID].At {
				change.Put(catalog.Used{Key: key.record.ID, At: at})
			}
		}
		return nil
	})
}

// lastUse is exact for this node's own requests.
func (n *Node) lastUse(id string) time.Time {
	at := n.host.View().Used[id].At
	if key := n.index.Load().keys[id]; key != nil {
		at = max(at, key.usedAt.Load())
	}
	if at == 0 {
		return time.Time{}
	}
	return time.Unix(at, 0).UTC()
}
