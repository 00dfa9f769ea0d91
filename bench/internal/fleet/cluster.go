package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Program returns the command that serves a node.
type Program func(*Node) (*exec.Cmd, error)

// Bobbin is `bobbin serve` with default settings.
func Bobbin(binary string) Program {
	secret := "BOBBIN_CLUSTER_SECRET=" + rand.Text()
	return func(n *Node) (*exec.Cmd, error) {
		command := exec.Command(binary, "serve", "--data", n.Data(), "--listen", n.Address)
		if n.Peers != nil {
			peers := make([]string, len(n.Peers))
			for i, address := range n.Peers {
				peers[i] = NodeName(i) + "=" + address
			}
			command.Args = append(command.Args, "--node", n.Name, "--peers", strings.Join(peers, ","))
			command.Env = append(command.Environ(), secret)
		}
		return command, nil
	}
}

// NodeName is the name of the node with an index: n1 for 0.
func NodeName(index int) string { return fmt.Sprint("n", index+1) }

// Cluster is the nodes of one run, which may be a single one.
type Cluster struct {
	Nodes []*Node
	// Network carries the traffic between nodes, but only after Proxy.
	Network *Network

	dir string
	// cleanups run once the nodes have been killed.
	cleanups []func()
}

// With gives run a cluster whose nodes have yet to start, in a new directory
// under parent. Afterwards it kills them and removes the directory. If run has
// failed, the logs stay, and so does the data unless DiscardData was called.
func With(ctx context.Context, program Program, size int, parent string, run func(*Cluster) error) error {
	dir, err := os.MkdirTemp(cmp.Or(parent, "."), "bobbin-bench-")
	if err != nil {
		return err
	}
	c := &Cluster{Network: newNetwork(), dir: dir}
	err = c.addMembers(program, size)
	if err == nil {
		err = run(c)
	}
	c.Kill()
	c.Network.close()
	for _, cleanup := range c.cleanups {
		cleanup()
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nthe servers' logs are in %s", err, dir)
	}
	return errors.Join(ctx.Err(), os.RemoveAll(dir))
}

func (c *Cluster) addMembers(program Program, size int) error {
	peers := make([]string, size)
	for i := range size {
		n, err := c.Add(NodeName(i), program)
		if err != nil || size == 1 {
			return err
		}
		n.Index, n.Peers = i, peers
		peers[i], err = spareAddress()
		if err != nil {
			return err
		}
	}
	return nil
}

// Add adds a node that has no peers, and does not start it.
func (c *Cluster) Add(name string, program Program) (*Node, error) {
	address, err := spareAddress()
	if err != nil {
		return nil, err
	}
	n := &Node{Name: name, Address: address, Disk: filepath.Join(c.dir, name), program: program, logPath: filepath.Join(c.dir, name+".log")}
	c.Nodes = append(c.Nodes, n)
	return n, os.Mkdir(n.Disk, 0o700)
}

// Ports are below those that the kernel hands out, so that none is taken while its node is down.
const firstPort, ports = 30_500, 2_000

var nextPort = mathrand.IntN(ports)

func spareAddress() (address string, err error) {
	for range ports {
		nextPort++
		address = fmt.Sprint("127.0.0.1:", firstPort+nextPort%ports)
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", err
}

// Proxy makes nodes that have yet to start reach each other only through the Network.
func (c *Cluster) Proxy() (err error) {
	for _, from := range c.Nodes {
		from.Peers = slices.Clone(from.Peers)
		for i, to := range c.Nodes {
			if to == from {
				continue
			}
			from.Peers[i], err = c.Network.listen(Link{from, to}, from.Peers[i])
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// DiscardData is for a run whose data is too large to leave behind after a failure.
func (c *Cluster) DiscardData() {
	c.cleanups = append(c.cleanups, func() {
		for _, n := range c.Nodes {
			_ = os.RemoveAll(n.Disk) // What is left is in the directory that the error names.
		}
	})
}

// Start starts the nodes that are down, and does not wait for them to serve.
func (c *Cluster) Start() error {
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	return nil
}

// Kill returns once every process has gone.
func (c *Cluster) Kill() {
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// Usage adds up the CPU time and the resident memory of the nodes.
func (c *Cluster) Usage() (sum Usage) {
	for _, n := range c.Nodes {
		usage := n.Usage()
		sum.CPU += usage.CPU
		sum.Resident += usage.Resident
	}
	return sum
}

// DiskBytes adds up the data directories.
func (c *Cluster) DiskBytes() (bytes float64) {
	for _, n := range c.Nodes {
		bytes += n.DiskBytes()
	}
	return bytes
}
