package chaos

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	deepPayloadBytes = 4 << 10
	deepBatch        = 256
	deepClients      = 4
	deepResidentMB   = 512
)

// deepPayload does not compress, and differs throughout from every other.
func deepPayload(number uint64) []byte {
	payload, random := binary.BigEndian.AppendUint64(make([]byte, 0, deepPayloadBytes), number), rand.NewPCG(number, 0)
	for len(payload) < deepPayloadBytes {
		payload = binary.LittleEndian.AppendUint64(payload, random.Uint64())
	}
	return payload
}

// Deep loads a lone node with messages of 4 KiB, kills it, and drains it. It
// fails unless each comes back once, from a process that has stayed small.
func Deep(ctx context.Context, config Config, messages int) error {
	return config.inScratch(ctx, func(dir string) error {
		n, err := fleet.NewNode(config.Binary, dir, "n1")
		if err != nil {
			return err
		}
		defer os.RemoveAll(n.Disk) // It is too large to leave behind.
		defer n.Kill()
		c, err := client.New(n.URL, client.Options{Attempts: 1})
		if err != nil {
			return err
		}
		defer c.Close()
		d := &depth{n, c, make([]atomic.Bool, messages)}
		if err := d.start(ctx); err != nil {
			return err
		}
		if _, err := c.CreateQueue(ctx, "deep", client.Settings{}); err != nil {
			return err
		}
		fmt.Fprintf(config.Report, "%d messages of 4 KiB, %.1f GiB\n", messages, float64(messages)*deepPayloadBytes/(1<<30))
		for _, phase := range []struct {
			name string
			run  func(context.Context) error
		}{{"load", d.load}, {"restart", d.start}, {"drain", d.drain}} {
			began := time.Now()
			if err := phase.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", phase.name, err)
			}
			usage, err := n.Usage()
			if err != nil {
				return err
			}
			var disk int64
			for _, size := range n.Files() {
				disk += size
			}
			fmt.Fprintf(config.Report, "%-8s %7.1fs  peak resident %4.0f MB  disk %6.0f MB\n", phase.name, time.Since(began).Seconds(), usage.PeakResident/megabyte, float64(disk)/megabyte)
			if usage.PeakResident > deepResidentMB*megabyte {
				return fmt.Errorf("the server took more than %d MB", deepResidentMB)
			}
		}
		return nil
	})
}

type depth struct {
	node   *fleet.Node
	client *client.Client
	seen   []atomic.Bool
}

func (d *depth) start(ctx context.Context) error {
	if err := restart(d.node)(); err != nil {
		return err
	}
	return persist(ctx, func(ctx context.Context) error {
		_, err := d.client.Spool(ctx)
		return errors.Join(checkRunning(d.node), err)
	})
}

// together has each client repeat a step until it says that it is done.
func together(ctx context.Context, step func(context.Context) (done bool, err error)) error {
	clients, ctx := errgroup.WithContext(ctx)
	for range deepClients {
		clients.Go(func() (err error) {
			for done := false; !done && err == nil; {
				done, err = step(ctx)
			}
			return err
		})
	}
	return clients.Wait()
}

func (d *depth) load(ctx context.Context) error {
	var taken atomic.Uint64
	return together(ctx, func(ctx context.Context) (bool, error) {
		var batch []client.Message
		end := taken.Add(deepBatch)
		for number := end - deepBatch; number < min(end, uint64(len(d.seen))); number++ {
			batch = append(batch, client.Message{Payload: deepPayload(number)})
		}
		if len(batch) == 0 {
			return true, nil
		}
		_, err := d.client.SendBatch(ctx, "deep", batch)
		return false, err
	})
}

func (d *depth) drain(ctx context.Context) error {
	err := together(ctx, func(ctx context.Context) (bool, error) {
		deliveries, err := d.client.ReceiveBatch(ctx, "deep", deepBatch, 0)
		if len(deliveries) == 0 {
			return true, err
		}
		leases := make([]string, len(deliveries))
		for i, delivery := range deliveries {
			if err := d.checkOff(delivery.Payload); err != nil {
				return true, fmt.Errorf("message %s %w", delivery.ID, err)
			}
			leases[i] = delivery.Lease
		}
		_, err = d.client.AckBatch(ctx, leases)
		return false, err
	})
	if err != nil {
		return err
	}
	return d.checkAllSeen()
}

func (d *depth) checkOff(payload []byte) error {
	if len(payload) != deepPayloadBytes {
		return errors.New("is altered")
	}
	number := binary.BigEndian.Uint64(payload)
	if number >= uint64(len(d.seen)) || !bytes.Equal(payload, deepPayload(number)) {
		return errors.New("is altered")
	} else if d.seen[number].Swap(true) {
		return errors.New("came twice")
	}
	return nil
}

func (d *depth) checkAllSeen() error {
	for number := range d.seen {
		if !d.seen[number].Load() {
			return fmt.Errorf("message number %d is lost", number)
		}
	}
	return nil
}
