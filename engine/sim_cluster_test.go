package engine_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const (
	// failoverBound is how soon a spool serves again once its primary has gone.
	failoverBound = 2 * time.Second
	// settleBound is how soon after the last fault every replica is in place and current.
	settleBound = 15 * time.Second
)

var machineNames = []string{"n1", "n2", "n3", "n4", "n5", "n6"}

// cluster is real nodes on simulated machines.
type cluster struct {
	masterKey string
	world
	t        *testing.T
	plans    map[string]engine.Plan
	machines map[string]*machine
	weather  weather
	blocked  map[link]bool
	// busyUntil has the links that are slow.
	busyUntil map[link]time.Duration
	// packets counts those that were sent, by spool. Pings count as the catalog's.
	packets map[uint64]int
	// unanswered are the sends whose copies are being counted.
	unanswered map[*unanswered]bool
	// seen counts what has happened, by kind.
	seen    map[string]int
	running sync.WaitGroup
	// scratch has a directory for each of the mounts so far.
	scratch string
	mounts  atomic.Int64
}

// simulate gives a test machines that are empty and off, and returns the trace of all that happened.
func simulate(t *testing.T, seed uint64, test func(*cluster)) (trace uint64) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	cryptotest.SetGlobalRandom(t, seed)
	inBubble(t, func(t *testing.T) {
		c := &cluster{
			world: world{seed: seed, asked: map[uint64]uint64{}}, t: t,
			machines: map[string]*machine{}, weather: fairWeather, blocked: map[link]bool{}, busyUntil: map[link]time.Duration{},
			packets: map[uint64]int{},
			seen:    map[string]int{}, unanswered: map[*unanswered]bool{}, scratch: t.TempDir(),
		}
		for _, name := range machineNames {
			c.machines[name] = &machine{name: name, disk: disktest.New(), refilled: map[string]bool{}, trimmed: map[string]uint64{}}
		}
		go c.turn()
		defer c.end()
		test(c)
		c.locked(func() { trace = c.trace })
	})
	return trace
}

// inCluster gives a test nodes that have formed a cluster.
func inCluster(t *testing.T, nodes int, test func(*cluster)) {
	simulate(t, 1, func(c *cluster) {
		c.form(machineNames[:nodes]...)
		test(c)
	})
}

func (c *cluster) end() {
	if c.t.Failed() && !*printLog {
		c.locked(func() { c.t.Log("the cluster's log:\n" + c.log.String()) })
	}
	c.cutPower(machineNames...)
	c.running.Wait()
	c.sleep(5 * time.Second)
	c.locked(func() { c.stopped = true })
}

// list gives each of some machines all of them as its peers.
func (c *cluster) list(names ...string) {
	peers := map[string]string{}
	for _, name := range names {
		peers[name], c.machines[name].peers = addressOf(name), peers
	}
}

func (c *cluster) form(names ...string) {
	c.t.Helper()
	c.list(names...)
	c.start(names...)
	c.settle()
}

func without(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

func (c *cluster) others(names ...string) []string { return without(machineNames, names...) }

// open returns the processes that have a node.
func (c *cluster) open() (all []*process) {
	c.eachProcess(machineNames, func(p *process) {
		if p.node != nil {
			all = append(all, p)
		}
	})
	return all
}

func (c *cluster) process(name string) (found *process) {
	c.t.Helper()
	c.eachProcess([]string{name}, func(p *process) { found = p })
	require.NotNil(c.t, found, "%s is off", name)
	<-found.opened
	return found
}

func (c *cluster) node(name string) *engine.Node {
	c.t.Helper()
	p := c.process(name)
	require.NoError(c.t, p.failure)
	return p.node
}

func (c *cluster) spool(node, name string) *engine.Spool {
	c.t.Helper()
	spool, err := c.node(node).Spool(name)
	require.NoError(c.t, err)
	return spool
}

// wipe replaces a machine's disk, and leaves it off.
func (c *cluster) wipe(name string) { c.replaceDisk(name, "an empty disk", disktest.New()) }

func (c *cluster) replaceDisk(name, what string, with *disktest.Disk) {
	c.cutPower(name)
	c.logf("give %s %s", name, what)
	c.locked(func() { c.machines[name].disk = with })
}

// await fails unless what is wrong has been put right in time.
func (c *cluster) await(limit time.Duration, wrong func() error) {
	c.t.Helper()
	var err error
	c.within(limit, func() bool { err = wrong(); return err == nil })
	require.NoError(c.t, err, "after %s", limit)
}

// settle waits until the machines that are on have joined, and each group's
// replicas are where they should be, in one and the same state.
func (c *cluster) settle() {
	c.t.Helper()
	c.await(settleBound, c.unsettled)
	c.logf("settled")
}

func (c *cluster) unsettled() (err error) {
	c.eachProcess(machineNames, func(p *process) {
		if !p.joined {
			err = fmt.Errorf("%s has not joined (failure to open: %w)", p.machine.name, p.failure)
		}
	})
	if err != nil {
		return err
	}
	for _, group := range c.open()[0].node.Groups() {
		if err := c.disagreement(group.Dir()); err != nil {
			return fmt.Errorf("%s: %w", group.Name(), err)
		}
	}
	return nil
}

// replicasIn returns a group's running replicas, by node.
func (c *cluster) replicasIn(dir string) map[string]*engine.Spool {
	replicas := map[string]*engine.Spool{}
	for _, p := range c.open() {
		for _, group := range p.node.Groups() {
			if group.Dir() == dir && group.Replica() != nil {
				replicas[p.machine.name] = group
			}
		}
	}
	return replicas
}

func (c *cluster) disagreement(dir string) error {
	replicas := c.replicasIn(dir)
	var status admin.SpoolStatus
	for _, spool := range replicas {
		if own := spool.Own(); own.Available && status.Available {
			return fmt.Errorf("both %s and %s are primary", own.Primary, status.Primary)
		} else if own.Available {
			status = own
		}
	}
	if !status.Settled || len(replicas) != len(status.Replicas) {
		return fmt.Errorf("%d replicas run, and the status is %+v", len(replicas), status)
	}
	for _, member := range status.Replicas {
		switch spool := replicas[member.Node]; {
		case member.Node == status.Primary:
		case spool == nil || spool.Replica().Health().Trouble != nil:
			return fmt.Errorf("the replica on %s does not run", member.Node)
		case spool.Replica().Status().Committed != status.Committed:
			return fmt.Errorf("%s is at entry %d, and the primary at %d", member.Node, spool.Replica().Status().Committed, status.Committed)
		case !bytes.Equal(encode(c.t, spool.Image()), encode(c.t, replicas[status.Primary].Image())):
			return fmt.Errorf("%s and %s are in different states at entry %d", member.Node, status.Primary, status.Committed)
		}
	}
	return nil
}

// primaryAmong waits until one of some nodes serves a spool.
func (c *cluster) primaryAmong(name string, nodes ...string) (spool *engine.Spool, node string) {
	c.t.Helper()
	c.await(failoverBound, func() error {
		for _, node = range nodes {
			if spool, _ = c.node(node).Spool(name); spool != nil && spool.Own().Available {
				return nil
			}
		}
		return fmt.Errorf("none of %v serves spool %s", nodes, name)
	})
	return spool, node
}

// newSpool makes one with the queue "q", whose leases last a minute.
func (c *cluster) newSpool(name string, replication engine.Replication) (*engine.Spool, admin.SpoolStatus) {
	c.t.Helper()
	account, err := c.open()[0].node.Account(engine.DefaultAccount)
	require.NoError(c.t, err)
	created, err := account.CreateReplicated(name, replication)
	require.NoError(c.t, err)
	c.settle()
	spool := c.spool(created.Own().Nodes[0], name)
	_, err = spool.CreateQueue(ctx, "q", engine.Settings{LeaseTimeout: time.Minute, MaxRetries: 10, DedupWindow: 5 * time.Minute})
	require.NoError(c.t, err)
	return spool, spool.Own()
}

func (c *cluster) put(spool *engine.Spool, texts ...string) {
	c.t.Helper()
	for _, payload := range texts {
		_, err := spool.Send(ctx, "q", text(payload))
		require.NoError(c.t, err)
	}
}

func (c *cluster) takeOne(spool *engine.Spool) engine.Delivery {
	c.t.Helper()
	deliveries, err := spool.Receive(ctx, "q", engine.ReceiveOptions{})
	require.NoError(c.t, err)
	require.Len(c.t, deliveries, 1)
	return deliveries[0]
}

func (c *cluster) requireHolds(spool *engine.Spool, texts ...string) {
	c.t.Helper()
	page, err := spool.Read(ctx, "q", engine.MessageQuery{Limit: 1000})
	require.NoError(c.t, err)
	var held []string
	for _, message := range page {
		held = append(held, string(message.Payload))
	}
	require.Equal(c.t, texts, held)
}

// meanwhile makes a call on a goroutine of its own, and gives it a moment to begin.
func (c *cluster) meanwhile(call func() error) (outcome <-chan error) {
	result := make(chan error, 1)
	c.running.Go(func() { result <- call() })
	c.sleep(time.Microsecond)
	return result
}
