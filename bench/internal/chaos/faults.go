package chaos

import (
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
)

type injury struct {
	what string
	cure func() error
}

var faults = map[string]func(*storm, context.Context) (injury, error){
	"kill":      (*storm).kill,
	"stop":      (*storm).terminate,
	"pause":     (*storm).freeze,
	"partition": (*storm).partition,
	"full":      (*storm).fill,
	"damage":    (*storm).damage,
	"wipe":      (*storm).wipe,
	"hang":      (*storm).hang,
	"slow":      (*storm).slowLinks,
	"files":     (*storm).crowd,
	"return":    (*storm).leaveAndReturn,
	"leases":    (*storm).leaseOnFullDisks,
}

// comesFirst reports whether a fault needs a whole cluster. One that destroys
// data is safe only while every spool has its copies.
func comesFirst(kind string) bool { return kind == "damage" || kind == "wipe" || kind == "leases" }

// harm takes nodes out of the healthy majority for the rest of the round.
func (s *storm) harm(nodes ...*fleet.Node) {
	for _, n := range nodes {
		s.harmed[n.Name] = true
	}
}

func (s *storm) shuffled() (nodes []*fleet.Node) {
	for _, i := range s.random.Perm(len(s.Nodes)) {
		nodes = append(nodes, s.Nodes[i])
	}
	return nodes
}

// kill takes one node as a rule, and at times two or all.
func (s *storm) kill(context.Context) (injury, error) {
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
	return injury{strings.Join(names, " "), func() (err error) {
		for _, n := range victims {
			err = errors.Join(err, n.Start())
		}
		return err
	}}, nil
}

// terminate has a node hand over, and kills it if that lasts until the cure.
func (s *storm) terminate(context.Context) (injury, error) {
	n := s.shuffled()[0]
	s.harm(n)
	n.Signal(syscall.SIGTERM)
	return injury{n.Name, restart(n)}, nil
}

func restart(n *fleet.Node) func() error {
	return func() error {
		n.Kill()
		return n.Start()
	}
}

func (s *storm) freeze(context.Context) (injury, error) {
	n := s.shuffled()[0]
	s.harm(n)
	n.Signal(syscall.SIGSTOP)
	return injury{n.Name, func() error {
		n.Signal(syscall.SIGCONT)
		return nil
	}}, nil
}

func (s *storm) partition(context.Context) (injury, error) {
	nodes := s.shuffled()
	a, b, c := nodes[0], nodes[1], nodes[2]
	way := func(from, to *fleet.Node) fleet.Way { return fleet.Way{From: from, To: to} }
	shapes := []struct {
		what string
		// othersHealthy is set if a is the only node that can be blamed.
		othersHealthy bool
		ways          []fleet.Way
	}{
		{a.Name + " alone", true, []fleet.Way{way(a, b), way(a, c), way(b, a), way(c, a)}},
		{a.Name + " unheard", true, []fleet.Way{way(a, b), way(a, c)}},
		{a.Name + " deaf", true, []fleet.Way{way(b, a), way(c, a)}},
		{a.Name + " from " + b.Name, false, []fleet.Way{way(a, b), way(b, a)}},
		{a.Name + " unheard by " + b.Name, false, []fleet.Way{way(a, b)}},
		{"each alone", false, []fleet.Way{way(a, b), way(a, c), way(b, a), way(c, a), way(b, c), way(c, b)}},
	}
	shape, lossy := shapes[s.random.IntN(len(shapes))], s.random.IntN(2) == 0
	s.harm(a)
	if !shape.othersHealthy {
		s.harm(b)
	}
	mend := s.Network.Cut(shape.ways...)
	return injury{shape.what, func() error {
		if lossy {
			s.Network.Reset(shape.ways...)
		}
		mend()
		return nil
	}}, nil
}

func (s *storm) fill(context.Context) (injury, error) {
	n := s.shuffled()[0]
	s.harm(n)
	empty, err := n.FillDisk()
	return injury{n.Name, empty}, err
}

// badDisk is the one node that loses data. Damage can lie unnoticed for long,
// so with two such nodes a run could destroy both copies of a message.
func (s *storm) badDisk() *fleet.Node { return s.Nodes[0] }

// spare kills a node, and returns once the others have gone on without it.
func (s *storm) spare(ctx context.Context, n *fleet.Node) error {
	n.Kill()
	if err := s.awaitWrites(ctx); err != nil {
		return fmt.Errorf("no progress without %s: %w", n.Name, err)
	}
	return nil
}

func (s *storm) wipe(ctx context.Context) (injury, error) {
	n := s.badDisk()
	s.harm(n)
	if err := s.spare(ctx, n); err != nil {
		return injury{}, err
	}
	return injury{n.Name, restart(n)}, os.RemoveAll(n.Data())
}

// damage harms a file of a replica, now and then under a running node.
func (s *storm) damage(ctx context.Context) (injury, error) {
	n, how := s.badDisk(), s.random.IntN(5)
	s.harm(n)
	running := how == 0
	if !running {
		if err := s.spare(ctx, n); err != nil {
			return injury{}, err
		}
	}
	files := n.Files()
	maps.DeleteFunc(files, func(path string, size int64) bool {
		return size == 0 || filepath.Dir(path) == n.Data()
	})
	paths := slices.Sorted(maps.Keys(files))
	if len(paths) == 0 {
		return injury{}, fmt.Errorf("%s has no files", n.Name)
	}
	path := paths[s.random.IntN(len(paths))]
	content, err := os.ReadFile(path)
	// A segment is written ahead with zeros, where harm would seldom matter.
	offset := s.random.Int64N(int64(max(1, len(strings.TrimRight(string(content), "\x00")))))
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
	return injury{fmt.Sprintf("%s%s %s at %d", n.Name, strings.TrimPrefix(path, n.Data()), verb, offset), restart(n)}, err
}

func overwrite(path string, offset int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}
