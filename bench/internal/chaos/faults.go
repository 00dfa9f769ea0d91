package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// activeFault is a fault in force. what describes it for the progress log.
type activeFault struct {
	what string
	heal func() error
}

var faults = map[string]func(*injector, context.Context) (activeFault, error){
	"kill":      (*injector).kill,
	"stop":      (*injector).terminate,
	"pause":     (*injector).freeze,
	"partition": (*injector).partition,
	"full":      (*injector).fill,
	"damage":    (*injector).damage,
	"wipe":      (*injector).wipe,
	"hang":      (*injector).hang,
	"slow":      (*injector).slowLinks,
	"files":     (*injector).parkManyPolls,
	"return":    (*injector).leaveAndReturn,
	"leases":    (*injector).leaseOnFullDisks,
}

// comesFirst reports whether a fault must be the first of its round, when the
// cluster is healthy. Destroying data is safe only while every spool has all its replicas.
func comesFirst(kind string) bool { return kind == "damage" || kind == "wipe" || kind == "leases" }

// harm takes nodes out of the healthy majority for the rest of the round.
func (s *injector) harm(nodes ...*fleet.Node) {
	for _, n := range nodes {
		s.harmed[n.Name] = true
	}
}

func (s *injector) shuffled() (nodes []*fleet.Node) {
	for _, i := range s.random.Perm(len(s.Nodes)) {
		nodes = append(nodes, s.Nodes[i])
	}
	return nodes
}

// kill takes one node as a rule, and at times two or all.
func (s *injector) kill(context.Context) (activeFault, error) {
	victims := s.shuffled()[:max(1, s.random.IntN(6)-2)]
	s.harm(victims...)
	var names []string
	for _, n := range victims {
		n.Signal(syscall.SIGKILL)
		names = append(names, n.Name)
	}
	for _, n := range victims {
		n.Kill()
	}
	return activeFault{strings.Join(names, " "), (&fleet.Cluster{Nodes: victims}).Start}, nil
}

// terminate asks a node to stop gracefully. Healing kills it if it has not yet stopped.
func (s *injector) terminate(context.Context) (activeFault, error) {
	n := s.shuffled()[0]
	s.harm(n)
	n.Signal(syscall.SIGTERM)
	return activeFault{n.Name, n.Restart}, nil
}

func (s *injector) freeze(context.Context) (activeFault, error) {
	n := s.shuffled()[0]
	s.harm(n)
	n.Signal(syscall.SIGSTOP)
	return activeFault{n.Name, func() error {
		n.Signal(syscall.SIGCONT)
		return nil
	}}, nil
}

func (s *injector) partition(context.Context) (activeFault, error) {
	nodes := s.shuffled()
	a, b, c := nodes[0], nodes[1], nodes[2]
	link := func(from, to *fleet.Node) fleet.Link { return fleet.Link{From: from, To: to} }
	shapes := []struct {
		what string
		// othersHealthy is set if a is the only node that can be blamed.
		othersHealthy bool
		links         []fleet.Link
	}{
		{a.Name + " alone", true, []fleet.Link{link(a, b), link(a, c), link(b, a), link(c, a)}},
		{a.Name + " unheard", true, []fleet.Link{link(a, b), link(a, c)}},
		{a.Name + " deaf", true, []fleet.Link{link(b, a), link(c, a)}},
		{a.Name + " from " + b.Name, false, []fleet.Link{link(a, b), link(b, a)}},
		{a.Name + " unheard by " + b.Name, false, []fleet.Link{link(a, b)}},
		{"each alone", false, []fleet.Link{link(a, b), link(a, c), link(b, a), link(c, a), link(b, c), link(c, b)}},
	}
	shape, lossy := shapes[s.random.IntN(len(shapes))], s.random.IntN(2) == 0
	s.harm(a)
	if !shape.othersHealthy {
		s.harm(b)
	}
	restore := s.Network.Cut(shape.links...)
	return activeFault{shape.what, func() error {
		if lossy {
			s.Network.Reset(shape.links...)
		}
		restore()
		return nil
	}}, nil
}

func (s *injector) fill(context.Context) (activeFault, error) {
	n := s.shuffled()[0]
	s.harm(n)
	empty, err := n.FillDisk()
	return activeFault{n.Name, empty}, err
}

// badDisk is the one node that loses data. Damage can lie unnoticed for long,
// so with two such nodes a run could destroy both copies of a message.
func (s *injector) badDisk() *fleet.Node { return s.Nodes[0] }

// killAndAwaitFailover kills a node, and returns once the others have gone on without it.
func (s *injector) killAndAwaitFailover(ctx context.Context, n *fleet.Node) error {
	n.Kill()
	if err := s.awaitWrites(ctx); err != nil {
		return fmt.Errorf("no progress without %s: %w", n.Name, err)
	}
	return nil
}

func (s *injector) wipe(ctx context.Context) (activeFault, error) {
	n := s.badDisk()
	s.harm(n)
	if err := s.killAndAwaitFailover(ctx, n); err != nil {
		return activeFault{}, err
	}
	return activeFault{n.Name, n.Restart}, os.RemoveAll(n.Data())
}

// damage harms a file of a replica, now and then under a running node.
func (s *injector) damage(ctx context.Context) (activeFault, error) {
	n, how := s.badDisk(), s.random.IntN(5)
	s.harm(n)
	running := how == 0
	if !running {
		if err := s.killAndAwaitFailover(ctx, n); err != nil {
			return activeFault{}, err
		}
	}
	files := n.Files()
	maps.DeleteFunc(files, func(path string, size int64) bool {
		return size == 0 || filepath.Dir(path) == n.Data()
	})
	paths := slices.Sorted(maps.Keys(files))
	if len(paths) == 0 {
		return activeFault{}, fmt.Errorf("%s has no files", n.Name)
	}
	path := paths[s.random.IntN(len(paths))]
	content, err := os.ReadFile(path)
	// A segment is written ahead with zeros, where harm would seldom matter.
	offset := s.random.Int64N(int64(max(1, len(strings.TrimRight(string(content), "\x00")))))
	offset = sparingVersion(content, offset)
	verb := "changed"
	switch {
	case err != nil || len(content) == 0:
	case how <= 1:
		err = overwrite(path, offset, []byte{content[offset] ^ 1<<s.random.IntN(8)})
	case how == 2:
		verb, err = "zeroed", overwrite(path, offset, make([]byte, min(4096, int64(len(content))-offset)))
	case how == 3:
		verb, err = "cut", os.Truncate(path, offset)
	default:
		verb, offset, err = "deleted", 0, os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(content) == 0) { // The running node was done with it.
		return s.damage(ctx)
	}
	return activeFault{fmt.Sprintf("%s%s %s at %d", n.Name, strings.TrimPrefix(path, n.Data()), verb, offset), n.Restart}, err
}

// sparingVersion moves an offset from a format's version to the magic before it. With
// another version a file passes for another release's, at which a node rightly stops.
func sparingVersion(content []byte, offset int64) int64 {
	from := max(0, offset-disk.FormatSize+1)
	if magic := bytes.Index(content[from:offset], []byte("BOBBIN")); magic >= 0 {
		return from + int64(magic)
	}
	return offset
}

func overwrite(path string, offset int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}
