package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/standby"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Options configure a Node. The zero value is ready to use.
type Options struct {
	// Plan is that of each account which names none (default: no caps).
	Plan Plan
	// Plans are those that an account can name. They come before PlanNamed's.
	// Plan and Plans are stored in the catalog, where they change once every node is
	// opened with the same. A change that drops data waits for Cluster().ForcePlans.
	Plans map[string]Plan
	// MasterKey, which is 64 hex digits, has the directory encrypted from now on. Each later
	// Open needs it, or has it as OldMasterKey and thereby replaces it.
	MasterKey, OldMasterKey string
	// Logger hears of recoveries and disk faults (default: silent).
	Logger zerolog.Logger
	// Clock tells the time (default clock.System).
	Clock clock.Clock
	// FS holds the files (default disk.OS).
	FS disk.FS
	// Cluster is nil for a lone node.
	Cluster *ClusterOptions
	// Standby opens a read-only copy of another server, which Standby().Follow keeps in step.
	Standby bool
	// StandbyLogBytes is the log that each spool keeps for a standby that is behind (default 1 GiB).
	StandbyLogBytes int64
	// Memory bounds the sends that wait, and refuses sends while it is full (default: no limit).
	Memory *memory.Limit
}

// ClusterOptions make a node one of several. Each spool then has replicas on
// some of them, and its calls work on the one that is its primary: elsewhere
// they fail as fault.NotPrimary, unless they say otherwise. Accounts, keys and
// spools can be managed from any node.
type ClusterOptions = cluster.Options

func (o Options) hostConfig(dir string) host.Config {
	plans := catalog.Settings{Default: catalog.Caps(o.Plan), Named: map[string]catalog.Caps{}}
	for name, plan := range o.Plans {
		plans.Named[name] = catalog.Caps(plan)
	}
	return host.Config{
		Dir: dir, FS: cmp.Or(o.FS, disk.OS()), Clock: cmp.Or(o.Clock, clock.System()), Log: o.Logger, Plans: plans, Memory: o.Memory,
		MasterKeys: crypt.MasterKeys{Current: o.MasterKey, Old: o.OldMasterKey},
	}
}

// Open recovers the accounts and spools in dir, making it and the default ones
// if need be. If another process has dir open, the error wraps disk.ErrLocked.
// If stored data is damaged it is a *disk.DamageError, which names the file and offset.
// If the master key is wrong or missing, it wraps crypt.ErrKey.
//
// With Options.Cluster or Options.Standby, call Join before anything else.
func Open(dir string, options Options) (*Node, error) {
	n := &Node{memory: options.Memory}
	n.index.Store(new(index))
	n.open, n.end = context.WithCancel(context.Background())
	config := options.hostConfig(dir)
	n.pushes.changed, n.pushes.woken = map[*host.Spool]bool{}, make(chan struct{}, 1)
	config.Observe, config.PushesChanged = n.reindex, n.pushes.note

	var err error
	switch {
	case options.Standby && options.Cluster != nil:
		err = errors.New("a follower is a lone node, and takes no name or peers")
	case options.Standby:
		err = n.openStandby(config)
	case options.Cluster != nil:
		err = n.openMember(config, *options.Cluster)
	default:
		err = n.openLone(config)
	}
	if err != nil {
		return nil, err
	}
	n.host = n.cluster.Host()
	n.shipper.Host, n.shipper.LogBytes = n.host, options.StandbyLogBytes
	return n, nil
}

func (n *Node) openLone(config host.Config) error {
	lone, err := cluster.OpenLone(config)
	if err != nil {
		return err
	}
	n.cluster, n.join, n.close = lone, func(context.Context) error { return nil }, lone.Host().Close
	n.joined.Store(true)
	return nil
}

func (n *Node) openMember(config host.Config, options ClusterOptions) error {
	member, err := cluster.OpenMember(config, options)
	if err != nil {
		return err
	}
	n.cluster, n.join, n.close = member.Cluster, member.Join, member.Close
	return nil
}

func (n *Node) openStandby(config host.Config) error {
	s, err := standby.Open(config)
	if err != nil {
		return err
	}
	n.cluster, n.join, n.close = cluster.ReadOnly(s.Host()), s.Join, s.Host().Close
	n.shipper.Standby = s
	return nil
}
