package engine

import (
	"errors"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// KeepDeclaredKeys records the ids of all the keys in this node's configuration,
// and revokes each that it declared at an earlier start and lacks now. The last
// operator key stays, until a later call finds another. Call it after DeclareKey.
func (n *Node) KeepDeclaredKeys(ids []string) error {
	return n.onceUpgraded(func() error {
		var ended, spared []string
		err := n.change(func(change *catalog.Change) error {
			ended, spared = n.revokeDropped(change, ids)
			n.recordDeclared(change, slices.Concat(ids, spared))
			return nil
		})
		if err != nil {
			return err
		}
		for _, id := range ended {
			n.options.Logger.Warn().Str("key", id).Msg("a key is revoked, as the configuration file no longer declares it")
		}
		for _, id := range spared {
			n.options.Logger.Warn().Str("key", id).Msg("a key that is no longer declared still works, as it is the last operator key")
		}
		return nil
	})
}

// ownDeclarations returns what this node declared at its last start. The founder
// of a cluster also answers for what it declared as a lone node.
func (n *Node) ownDeclarations() (own []catalog.Declared) {
	self := n.self.Get()
	for _, record := range sortedValues(n.declared) {
		if record.Cluster == self.Cluster && (record.Node == n.name() || (record.Node == "" && self.Founder)) {
			own = append(own, record)
		}
	}
	return own
}

func (n *Node) revokeDropped(change *catalog.Change, declared []string) (ended, spared []string) {
	operators := n.operatorKeys()
	for _, record := range n.ownDeclarations() {
		for _, id := range record.Keys {
			key := n.keys[id]
			if key == nil || key.Info().Revoked || slices.Contains(declared, id) {
				continue
			}
			if key.isOperator() {
				if operators == 1 {
					spared = append(spared, id)
					continue
				}
				operators--
			}
			change.Revoke(key.record)
			ended = append(ended, id)
		}
	}
	return ended, spared
}

// recordDeclared replaces this node's record, and writes nothing if that is up to date.
func (n *Node) recordDeclared(change *catalog.Change, ids []string) {
	slices.Sort(ids)
	own := n.ownDeclarations()
	if len(own) == 1 && own[0].Node == n.name() && slices.Equal(own[0].Keys, ids) {
		return
	}
	for _, record := range own {
		change.Remove(record)
	}
	if len(ids) > 0 {
		change.Put(catalog.Declared{Cluster: n.self.Get().Cluster, Node: n.name(), Keys: ids})
	}
}

// AccountKey is a key with the name of its account.
type AccountKey struct {
	Account string
	KeyInfo
}

// WorkingKeys lists the keys that the directory of a stopped node would take, by
// account and id. A copy cannot know of the revocations that came after it was
// made, so whoever puts one into service should look them over.
func WorkingKeys(dir string, options Options) (keys []AccountKey, err error) {
	options.Cluster, options.Follower = nil, false
	if _, err := options.files().List(dir); err != nil {
		return nil, err
	}
	n, err := newNode(dir, options)
	if err != nil {
		return nil, err
	}
	err = n.loadCatalog()
	for _, account := range n.Accounts() {
		for _, key := range account.Keys() {
			if !key.Revoked {
				keys = append(keys, AccountKey{account.Info().Name, key})
			}
		}
	}
	return keys, errors.Join(err, n.Close())
}
