package engine_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func (s *storm) members() (names []string) {
	s.locked(func() { names = s.operator.members })
	return names
}

func (s *storm) someNodes(count int) []string {
	names := slices.Clone(s.members())
	s.chance.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:min(count, len(names))]
}

// victim is a primary more often than not, as that is where most can go wrong.
func (s *storm) victim() string {
	name, spool := s.someNodes(1)[0], oneOf(s.chance, s.records...).spool
	if s.chance.IntN(3) > 0 {
		for _, p := range s.open() {
			if found, _ := p.node.Spool(spool); found != nil && found.Own().Available {
				name = p.machine.name
			}
		}
	}
	return name
}

func (s *storm) someDir() string {
	return oneOf(s.chance, dataDir, "/data/catalog", "/data/spools/000002", "/data/spools/000003", "/data/spools/000004", "/data/spools/000002/history")
}

// strike does something that no acknowledged write may suffer from, however many come together.
func (s *storm) strike() {
	s.locked(func() { s.seen["strikes"]++ })
	victim := s.victim()
	switch one, rest := []string{victim}, s.others(victim); s.chance.IntN(24) {
	case 0, 1:
		s.isolate(victim)
	case 2:
		s.block(one, rest)
	case 3:
		s.block(rest, one)
	case 4:
		s.block(one, s.someNodes(1))
	case 5:
		s.isolate(s.someNodes(2)...)
	case 6:
		s.pause(victim)
	case 7:
		s.tearPower(victim)
	case 8:
		s.cutPower(victim)
	case 9:
		s.tearPower(s.someNodes(oneOf(s.chance, 2, len(machineNames)))...)
		s.sleep(between(s.chance, 0, time.Second))
		s.startAll()
	case 10:
		s.cutPowerDuring(victim, s.someDir(), s.chance.IntN(12))
	case 11:
		s.failSync(victim, s.someDir())
	case 12:
		s.drain(victim)
	case 13:
		s.setWeather(weather{
			latency: s.millis(1, 10, 60), sync: s.millis(2, 40),
			lost: oneOf(s.chance, 0, 0.02, 0.3), repeated: oneOf(s.chance, 0, 0.2), late: oneOf(s.chance, 0, 0.05),
		})
	case 14, 15:
		s.reconnect()
	case 16:
		s.unpause(machineNames...)
	case 17, 18:
		s.startAll()
	case 19:
		s.fillDisk(victim)
	case 20:
		s.hangDisk(victim)
	case 21:
		s.useUpFiles(victim)
	case 22:
		s.slowLinks(victim)
	default:
		s.relent()
	}
}

func (c *cluster) setWeather(w weather) {
	c.logf("weather %+v", w)
	c.locked(func() { c.weather = w })
}

func (s *storm) drain(name string) {
	s.unpause(name)
	s.eachProcess([]string{name}, func(p *process) { p.hung = false })
	for _, p := range s.open() {
		if p.machine.name == name {
			s.logf("drain %s", name)
			s.logf("drained %s: %v", name, p.node.Cluster().Drain(ctx))
			_ = s.stop(name) // It reports any sync that has failed.
		}
	}
}

// startAll also restarts the nodes that have stopped after a failed sync.
func (s *storm) startAll() {
	for _, name := range s.members() {
		var p *process
		var broken bool
		s.eachProcess([]string{name}, func(found *process) { p, broken = found, found.sawBadSector })
		if broken {
			_ = s.stop(name) // It reports that sync.
		}
		if (p == nil || broken) && slices.Contains(s.members(), name) {
			s.start(name)
		}
	}
}

func (s *storm) relent() {
	s.setWeather(s.climate)
	s.reconnect()
	s.unpause(machineNames...)
	s.repairDisks()
	s.startAll()
}

// expendable returns the nodes that have no spool's only copy. It is for a cluster that has settled.
func (s *storm) expendable() []string {
	names := s.members()
	for _, spool := range s.open()[0].node.Spools() {
		if nodes := spool.Own().Nodes; len(nodes) == 1 {
			names = without(names, nodes[0])
		}
	}
	if s.damaged != "" { // A second disk may have the only good copy of a payload.
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name != s.damaged })
	}
	return names
}

// backUp copies the disk of a node that is stopped.
func (c *cluster) backUp(name string) *disktest.Disk {
	require.NoError(c.t, c.stop(name))
	defer c.start(name)
	return c.machines[name].disk.Durable()
}

// ruin destroys what one node has stored, while the others are known to have it all.
func (s *storm) ruin(name string) {
	switch roll := s.chance.IntN(4); {
	case roll < 2 && s.backups[name] != nil:
		s.replaceDisk(name, "an old copy of its disk", s.backups[name].Durable())
		// Only a peer that has seen its later start can tell.
		s.start(name)
		s.sleep(200 * time.Millisecond)
	case roll < 3:
		s.wipe(name)
		delete(s.backups, name)
	default:
		s.damaged, s.operator.keepCopies = name, true
		s.damage(name)
	}
}

func (s *storm) damage(name string) {
	dirs := []string{"/data/catalog"}
	for _, spool := range s.node(name).Spools() {
		dirs = append(dirs, dataDir+spool.Dir(), dataDir+spool.Dir()+"/history")
	}
	require.NoError(s.t, s.stop(name))
	s.locked(func() { s.machines[name].diskFailed = true })
	fs := s.machines[name].disk
	found := contents(fs)
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(path string) bool {
		return !slices.Contains(dirs, filepath.Dir(path)) || strings.TrimRight(found[path], "\x00") == ""
	})
	for range 3 {
		path := oneOf(s.chance, paths...)
		at, how := s.chance.IntN(len(strings.TrimRight(found[path], "\x00"))), oneOf(s.chance, "flip", "flip", "cut", "remove")
		if strings.Contains(found[path][max(0, at-disk.FormatSize+1):at], "BOBBIN") { // Another version is another release's file, which stops a node.
			at = 0
		}
		s.logf("damage %s of %s: %s at %d", path, name, how, at)
		switch paths = without(paths, path); how {
		case "flip":
			fs.Corrupt(path, func(data []byte) []byte { data[at] ^= 4; return data })
		case "cut":
			fs.Corrupt(path, func(data []byte) []byte { return data[:at] })
		default:
			require.NoError(s.t, fs.Remove(path))
			require.NoError(s.t, fs.SyncDir(filepath.Dir(path)))
		}
	}
}

var simReplications = []engine.Replication{{Replicas: 1}, {Replicas: 2}, {Replicas: 2, RefuseSingleCopy: true}, {Replicas: 3}}

func (s *storm) millis(choices ...time.Duration) time.Duration {
	return oneOf(s.chance, choices...) * time.Millisecond
}
