package host

import (
	"errors"
	"io"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
)

// ErrDiskHung is why a node whose disk hangs is unavailable.
var ErrDiskHung = fault.New(fault.Unavailable, "the node's disk has stopped answering")

// DiskHung is always false on a node without peers, where nothing watches the disk.
func (h *Host) DiskHung() bool { return h.diskWatch.hung.Load() }

func (s *Spool) health() replica.Health {
	if r := s.Running(); r != nil {
		return r.Health()
	}
	if s.StartErr() != nil {
		return replica.Health{Trouble: errNotRunning}
	}
	return replica.Health{}
}

// Health reports whether every spool's replica could serve, and lists the problems
// of the disk, the clock, the peers, the catalog and the spools.
func (h *Host) Health() (serving bool, problems []string) {
	if h.DiskHung() { // The rest would wait for the disk.
		return false, []string{ErrDiskHung.Error()}
	}
	serving = true
	var checkpointRoom int64
	for _, s := range h.View().Groups {
		health := s.health()
		if health.Trouble != nil {
			health.Warnings = append(health.Warnings, health.Trouble.Error())
			serving = serving && s.IsCatalog() // Queues work without the catalog.
		}
		for _, warning := range health.Warnings {
			problems = append(problems, s.Wrap(errors.New(warning)).Error())
		}
		checkpointRoom = max(checkpointRoom, health.CheckpointRoom)
	}
	problems = append(problems, h.role.Report(h, &metrics.Node{PeersUp: map[string]bool{}})...)
	if h.Space.Low(checkpointRoom) {
		problems = append(problems, "the disk is nearly full; sends are refused when they would eat into its reserve")
	}
	return serving, problems
}

// WriteMetrics writes Prometheus's text format.
func (h *Host) WriteMetrics(w io.Writer) error {
	view, scrape := h.View(), metrics.NewScrape()
	node := metrics.Node{Spools: len(view.Hosted()), Volume: h.Space.Volume(), PeersUp: map[string]bool{}}
	var checkpointRoom int64
	for _, s := range view.Groups {
		health := s.health()
		checkpointRoom = max(checkpointRoom, health.CheckpointRoom)
		if health.Trouble != nil {
			node.Troubled++
		}
		if r, record := s.Running(), s.Record(); r != nil && !s.IsCatalog() {
			r.Survey(metrics.Spool{Account: record.Account, Name: record.Name}, scrape)
		}
	}
	node.DiskLow = h.Space.Low(checkpointRoom)
	h.role.Report(h, &node)
	return scrape.Write(w, node, h.meter)
}
