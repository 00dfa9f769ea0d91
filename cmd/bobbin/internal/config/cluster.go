package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
)

// These are no settings, so that no flag, file or report ever shows them.
const (
	secretVariable    = "BOBBIN_CLUSTER_SECRET"
	oldSecretVariable = "BOBBIN_OLD_CLUSTER_SECRET"
)

func parsePeers(pairs ...string) (map[string]string, error) {
	peers := map[string]string{}
	for _, pair := range pairs {
		name, address, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if !found {
			return nil, fmt.Errorf("a peer is name=host:port, not %.80q", pair)
		} else if _, listed := peers[name]; listed {
			return nil, fmt.Errorf("node %.80q is listed twice", name)
		}
		peers[name] = strings.TrimSpace(address)
	}
	return peers, nil
}

func checkPeers(pairs ...string) error {
	_, err := parsePeers(pairs...)
	return err
}

func checkOptionalAddress(address string) error {
	if address == "" {
		return nil
	}
	return checkAddress(address)
}

// readCluster leaves the listener and TLS to whoever serves.
func (c *Config) readCluster() error {
	peers, _ := parsePeers(c.peers...) // The setting has checked them.
	secret := strings.TrimSpace(os.Getenv(secretVariable))
	switch {
	case c.node == "" && len(peers) > 0:
		return c.Blame("peers", errors.New("say which of them this is, with --node"))
	case c.node == "" && c.PeerListen != "":
		return c.Blame("peer_listen", errors.New("it is for a node of a cluster; give --node and --peers"))
	case c.node == "":
		return nil
	case len(peers) == 0:
		return c.Blame("node", errors.New("a node of a cluster needs --peers, with itself among them"))
	case secret == "":
		return fmt.Errorf("a node of a cluster needs %s, the same on every node; make one with `openssl rand -hex 32`", secretVariable)
	}
	c.Engine.Cluster = &engine.ClusterOptions{Node: c.node, Peers: peers, Secret: secret, OldSecret: strings.TrimSpace(os.Getenv(oldSecretVariable))}
	if err := c.Engine.Cluster.Validate(); err != nil {
		return fmt.Errorf("%s, %s and %s: %w", c.origin("node"), c.origin("peers"), secretVariable, err)
	}
	c.PeerListen = cmp.Or(c.PeerListen, peers[c.node])
	if c.PeerListen == c.Listen {
		return c.Blame("peers", fmt.Errorf("%s is where clients are served; peers need an address of their own", c.Listen))
	}
	return nil
}
