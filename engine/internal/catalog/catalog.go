// Package catalog keeps a node's accounts, keys and spools.
//
// It is a spool of its own, in which each record is a property of an empty
// queue. So every change is an event in a log, with the checkpoints, recovery
// and Raft group that any spool has.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/primary"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const recordProperty = "record"

// Catalog is an open catalog. Its caller makes one change at a time.
type Catalog struct{ *primary.Primary }

// Loaded is a catalog that has been read, and not yet touched.
type Loaded struct {
	Contents
	spool primary.Loaded
}

// Load reads the catalog in config.Dir. It makes a missing one only if mayCreate
// is set, since a node with spools and no catalog is damaged.
func Load(config primary.Config, mayCreate bool) (loaded Loaded, err error) {
	names, err := config.FS.List(config.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil && mayCreate && !slices.ContainsFunc(names, func(name string) bool { return !strings.HasSuffix(name, disk.TempSuffix) }) {
		err = store.Create(config.Dir, store.Options{FS: config.FS})
	}
	if err == nil {
		loaded.spool, err = primary.Load(config)
	}
	if err != nil {
		return loaded, fmt.Errorf("catalog: %w", err)
	}
	var reading state.Decision
	reading.Begin(loaded.spool.State, 0)
	for name := range reading.QueueNames("", "", "") {
		record, _, _ := loaded.spool.State.Config(name)
		kind, _, _ := strings.Cut(name, ".")
		if loaded.add(kind, []byte(record.Properties[recordProperty])) != nil {
			return loaded, fmt.Errorf("%s: %w: a record of kind %q; run the release that wrote it", config.Dir, disk.ErrUnknownFormat, kind)
		}
	}
	return loaded, nil
}

// Start opens the catalog for changes.
func (l Loaded) Start() (*Catalog, error) {
	running, err := l.spool.Start()
	if err != nil {
		return nil, fmt.Errorf("catalog: %w", err)
	}
	return &Catalog{running}, nil
}

func nameOf(record Record) string {
	kind, id := record.identity()
	return fmt.Sprintf("%s.%x", kind, event.KeyOf(id))
}

// Put stores a record, in place of any with the same identity.
func (c *Catalog) Put(record Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return fault.New(fault.Invalid, "text must be valid UTF-8")
	}
	name, config := nameOf(record), event.Config{Properties: map[string]string{recordProperty: string(text)}}
	_, revision, err := c.QueueConfig(context.Background(), name)
	exists := err == nil
	return c.Transact(context.Background(), func(d *state.Decision) (err error) {
		if exists {
			_, err = d.Reconfigure(name, revision, config)
		} else {
			_, err = d.CreateQueue(name, config, 0)
		}
		return err
	})
}

// Delete removes a record.
func (c *Catalog) Delete(record Record) error {
	return c.Transact(context.Background(), func(d *state.Decision) error {
		_, err := d.DeleteQueue(nameOf(record), "", false)
		return err
	})
}
