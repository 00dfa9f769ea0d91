package engine_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// machine outlives the processes that run on it.
type machine struct {
	name  string
	disk  *disktest.Disk
	peers map[string]string // nil for a lone node
	// skew is how far its wall clock is off.
	skew time.Duration
	// slowSync is added to each sync of a log.
	slowSync time.Duration
	// refuses is set if its peers are told that nothing listens, as after a kill and unlike a power cut.
	refuses bool
	// diskFailed excuses a gap in history.
	diskFailed bool
	// refilled is by spool.
	refilled map[string]bool
	// trimmed is the last entry that it has trimmed from each spool's history.
	trimmed map[string]uint64
	process *process // nil while it is off
}

func addressOf(name string) string { return name + ":1" }

// process is one run of a node. It is that node's clock and network.
type process struct {
	*cluster
	machine *machine
	volume  *volume
	// opened is closed once there is a node, or a failure.
	opened  chan struct{}
	node    *engine.Node
	failure error
	joined  bool

	dead, paused, sawBadSector, full bool
	backlog                          []*happening
	receiver                         peer.Receiver
	streams                          []*stream
	synced                           map[string]bool
	// hung holds up its syncs, and outOfFiles keeps it from opening any file.
	hung, outOfFiles bool
	// sabotage is asked under the mutex before each use of the disk.
	sabotage func(disktest.Op) error
}

func (p *process) Wall() (wall time.Time) {
	p.locked(func() { wall = epoch.Add(p.now + p.machine.skew) })
	return wall
}

func (p *process) Elapsed() time.Duration { return p.time() }

// At makes each timer an event of its own, so those of one instant ring in the order in which they were set.
func (p *process) At(when time.Duration, run func()) (cancel func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	timer := p.schedule(when, hashOf(p.machine.name), p, func() { go run() })
	return func() { p.locked(func() { timer.cancelled = true }) }
}

// Yield has a replica's loop wait until every other goroutine is at rest. What the
// loop then finds to do does not depend on the order in which Go has run them.
func (p *process) Yield(dir string) {
	var rank uint64
	p.locked(func() { rank = p.luck(hashOf(p.machine.name, p.volume.inner(dir), "yield")).Uint64() })
	p.wait(0, rank, nil)
}

// useDisk has the syncs that matter take time. The others are made under a
// mutex, and a goroutine that waits for one of those never comes to rest.
func (p *process) useDisk(op disktest.Op) (err error) {
	if op.Path == dataDir+"/probe" { // The faults that are aimed at some change to the disk are not for this one.
		p.awaitThaw(op)
		return nil
	}
	p.mu.Lock()
	var takes time.Duration
	name := hashOf(p.machine.name, op.Path)
	switch {
	case op.Name == "truncate": // A log that is closing trims its segment, and syncs it under a mutex.
		delete(p.synced, op.Path)
	case op.Name == "create" || op.Name == "rename": // A replica that is made again repeats its files' names.
		delete(p.synced, op.Path)
	case op.Name != "sync" || p.dead:
	case filepath.Ext(op.Path) == ".seg" && !p.synced[op.Path]:
		p.synced[op.Path] = true
	case filepath.Ext(op.Path) == ".seg":
		takes = between(p.luck(name), 200*time.Microsecond, p.weather.sync) + p.machine.slowSync
	case strings.Contains(op.Path, ".checkpoint") || strings.Contains(op.Path, ".pack"):
		takes = between(p.luck(name), time.Millisecond, 10*p.weather.sync)
	}
	if p.sabotage != nil && !p.dead {
		err = p.sabotage(op)
	}
	if p.full && op.Name == "write" {
		err, p.machine.diskFailed = syscall.ENOSPC, true
	}
	if p.outOfFiles && (op.Name == "open" || op.Name == "create" || op.Name == "list" || op.Name == "syncdir") {
		err, p.machine.diskFailed = syscall.EMFILE, true
	}
	if kind := filepath.Ext(strings.TrimSuffix(op.Path, disk.TempSuffix)); op.Name == "rename" && kind != "" {
		p.seen["files: "+kind]++
	}
	p.mu.Unlock()
	if takes > 0 {
		p.wait(takes, name, p)
		p.awaitThaw(op)
	}
	if err == nil && op.Name == "sync" && filepath.Ext(op.Path) == ".seg" {
		p.noteSync(op.Path)
	}
	return err
}

func (p *process) awaitThaw(op disktest.Op) {
	for hung := op.Name == "sync"; hung; {
		p.locked(func() { hung = p.hung && !p.dead })
		if hung {
			p.wait(100*time.Millisecond, hashOf(p.machine.name, op.Path), p)
		}
	}
}

func (p *process) Write(line []byte) (int, error) {
	var said struct {
		Spool, Message string
		Last           uint64
	}
	if err := json.Unmarshal(line, &said); err != nil {
		return 0, err
	}
	p.locked(func() {
		if gist, _, _ := strings.Cut(said.Message, ":"); !p.dead {
			p.seen["logged: "+gist]++
		}
		if said.Message == "refilled from a snapshot" || bytes.Contains(line, []byte("installing a snapshot")) {
			p.machine.refilled[said.Spool] = true
		}
		if said.Message == "trimming history" {
			p.machine.trimmed[said.Spool] = max(p.machine.trimmed[said.Spool], said.Last)
		}
	})
	if !p.isDead() {
		p.logf("%s %s", p.machine.name, bytes.ReplaceAll(line, []byte(p.volume.root), nil))
	}
	return len(line), nil
}

func (p *process) isDead() (dead bool) {
	p.locked(func() { dead = p.dead })
	return dead
}

// start does not wait for the node to open.
func (c *cluster) start(names ...string) {
	for _, name := range names {
		c.logf("start %s", name)
		m := c.machines[name]
		p := &process{cluster: c, machine: m, opened: make(chan struct{}), synced: map[string]bool{}}
		p.volume = c.mount(m.disk)
		options := engine.Options{FS: p.volume, Clock: p, Logger: zerolog.New(p), Plans: c.plans, MasterKey: c.masterKey}
		if m.peers != nil {
			options.Cluster = &engine.ClusterOptions{Node: name, Peers: m.peers, Secret: secretOf("cluster")}
			options.Cluster.Network = network{p}
		}
		m.disk.Intercept(p.useDisk)
		c.locked(func() { m.process = p })
		c.running.Go(func() { p.run(options) })
		c.sleep(time.Microsecond)
	}
}

func (p *process) run(options engine.Options) {
	node, err := engine.Open(p.volume.root+dataDir, options)
	p.locked(func() { p.node, p.failure = node, err })
	if close(p.opened); err == nil {
		err = node.Join(ctx)
	}
	if p.locked(func() { p.joined = err == nil }); err != nil && !p.isDead() {
		p.logf("%s did not join: %v", p.machine.name, err)
	}
}

func (p *process) close() error {
	if <-p.opened; p.node == nil {
		return nil
	}
	return p.node.Close()
}

// die is called under the mutex. Nothing that the process does afterwards reaches anyone.
func (p *process) die() {
	p.dead, p.machine.process = true, nil
	p.resume()
	for _, s := range p.streams {
		s.reset()
	}
}

// resume is called under the mutex. What has waited comes in any order.
func (p *process) resume() {
	for _, h := range p.backlog {
		h.at, h.on = p.now+time.Duration(mix(h.rank, uint64(h.at))%uint64(time.Millisecond)), p
		p.add(h)
	}
	p.paused, p.backlog = false, nil
}

// losePower is called under the mutex. With a nil chance all that was not synced is lost.
func (p *process) losePower(chance *rand.Rand) {
	p.machine.disk, p.machine.refuses = p.machine.disk.PowerCut(chance), chance != nil && chance.IntN(2) == 0
	p.die()
	p.running.Go(func() { _ = p.close() }) // Its disk is off.
}

func (c *cluster) eachProcess(names []string, change func(*process)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		if p := c.machines[name].process; p != nil {
			change(p)
		}
	}
}

// cutPower loses all that was not synced, and tearPower keeps, loses or garbles each sector of it.
func (c *cluster) cutPower(names ...string) {
	c.logf("cut the power of %v", names)
	c.eachProcess(names, func(p *process) { p.losePower(nil) })
}

func (c *cluster) tearPower(names ...string) {
	c.logf("cut the power of %v, with torn writes", names)
	var running []*process
	c.eachProcess(names, func(p *process) { running = append(running, p) })
	for _, p := range running {
		p.volume.catchUp()
	}
	c.eachProcess(names, func(p *process) { p.losePower(c.luck(hashOf(p.machine.name))) })
}

func (c *cluster) pause(names ...string) {
	c.logf("pause %v", names)
	c.eachProcess(names, func(p *process) { p.paused = true })
}

func (c *cluster) unpause(names ...string) {
	c.logf("resume %v", names)
	c.eachProcess(names, (*process).resume)
}

// stop closes a node in good order, and keeps what its disk has cached.
func (c *cluster) stop(name string) (err error) {
	c.logf("stop %s", name)
	var running *process
	if c.eachProcess([]string{name}, func(p *process) { running, p.hung = p, false; p.resume() }); running == nil {
		return nil
	}
	err = running.close()
	running.volume.catchUp()
	c.eachProcess([]string{name}, func(p *process) { p.machine.refuses = true; p.die() })
	return err
}

var errBadSector = errors.New("input/output error")

// failSync fails the next sync of a file in dir.
func (c *cluster) failSync(name, dir string) {
	c.logf("fail a sync in %s of %s", dir, name)
	c.eachProcess([]string{name}, func(p *process) {
		p.sabotage = func(op disktest.Op) error {
			if op.Name != "sync" || filepath.Dir(op.Path) != dir {
				return nil
			}
			p.sabotage, p.sawBadSector, p.machine.diskFailed = nil, true, true
			return errBadSector
		}
	})
}

// failWrites keeps a node from storing anything in dir, and so from making a replica there.
func (c *cluster) failWrites(name, dir string) {
	c.logf("fail the writes in %s of %s", dir, name)
	c.eachProcess([]string{name}, func(p *process) {
		p.sabotage = func(op disktest.Op) error {
			if strings.HasPrefix(op.Path, dir) && op.Name == "write" {
				return syscall.ENOSPC
			}
			return nil
		}
	})
}

// hangDisk has the syncs of a node's logs, checkpoints and probe wait, with no error.
func (c *cluster) hangDisk(name string) {
	c.logf("hang the disk of %s", name)
	c.eachProcess([]string{name}, func(p *process) { p.hung = p.joined })
}

func (c *cluster) useUpFiles(name string) {
	c.logf("use up the open files of %s", name)
	c.eachProcess([]string{name}, func(p *process) { p.outOfFiles = p.joined })
}

// repairDisks ends the faults of the disks that last until they are ended.
func (c *cluster) repairDisks() {
	c.logf("repair the disks")
	c.eachProcess(machineNames, func(p *process) { p.sabotage, p.full, p.hung, p.outOfFiles = nil, false, false, false })
}

// fillDisk fails every write, as if another program took each byte that is freed.
func (c *cluster) fillDisk(name string) {
	c.logf("fill the disk of %s", name)
	c.eachProcess([]string{name}, func(p *process) { p.full = p.joined })
}

// cutPowerDuring strikes between two changes to dir, where no timer could.
func (c *cluster) cutPowerDuring(name, dir string, changes int) {
	c.logf("cut the power of %s after %d changes other than to the log in %s", name, changes, dir)
	c.eachProcess([]string{name}, func(p *process) {
		p.sabotage = func(op disktest.Op) error {
			if strings.HasPrefix(op.Path, dir) && changesDisk(op) && !p.synced[op.Path] {
				if changes--; changes < 0 {
					p.losePower(c.luck(hashOf(name)))
				}
			}
			return nil
		}
	})
}
