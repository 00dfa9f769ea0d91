package engine

import (
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// SharedSecret returns a secret of the server's own, such as a key to sign with, that
// all its nodes share. If there is none by the name, it stores the one that create
// returns. With a nil create it then returns "".
func (n *Node) SharedSecret(name string, create func() string) (string, error) {
	if stored := n.host.View().Secrets[name].Value; stored != "" || create == nil {
		return stored, nil
	}
	if err := n.host.Format().Require(event.Format2, "signing"); err != nil {
		return "", err
	}
	offered := catalog.Secret{Name: name, Value: create()}
	err := n.cluster.Change(func(change *catalog.Change) error {
		if stored, found := change.Base.Secrets[name]; found {
			offered = stored
		} else {
			change.Put(offered)
		}
		return nil
	})
	return offered.Value, err
}
