package state

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const backlogBatch = 100

// backlog describes the messages of a queue that nobody has received from.
type backlog struct {
	name   string
	fifo   bool
	groups int
	// Every message that SQS sends to a FIFO queue has attributes: its deduplication id.
	attributeBytes uint32
}

func (k backlog) fill(messages int) *State {
	s := New(Caps{})
	s.Apply(&event.EpochStarted{Epoch: 1})
	s.Apply(&event.QueueCreated{QueueID: 1, Name: "q", Config: event.Config{Settings: event.Settings{FIFO: k.fifo}}})
	batch := make([]event.Message, backlogBatch)
	for sent := 0; sent < messages; sent += len(batch) {
		for i := range batch {
			batch[i] = event.Message{Size: 256, AttributeBytes: k.attributeBytes}
			if k.groups > 0 {
				batch[i].Group = "group-" + strconv.Itoa((sent+i)%k.groups)
			}
		}
		s.Apply(&event.Stamped{At: s.now + 1000})
		s.Apply(&event.Sent{QueueID: 1, First: s.lastSeq + 1, Start: s.nextStart, Messages: batch})
	}
	return s
}

func (k backlog) bytesPerMessage(messages int) float64 {
	before := liveHeap()
	s := k.fill(messages)
	defer runtime.KeepAlive(s)
	return (liveHeap() - before) / float64(messages)
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

const longBacklog = 500_000

var (
	plainBacklog   = backlog{name: "standard"}
	sqsFIFOBacklog = backlog{name: "fifo-1000-groups-attributes", fifo: true, groups: 1000, attributeBytes: 52}
)

func TestABacklogWithGroupsAndAttributesIsPacked(t *testing.T) {
	k := backlog{fifo: true, groups: 10, attributeBytes: 52}
	require.Less(t, k.bytesPerMessage(100_000), 45.0)
}

func TestAPackedBacklogComesBackFromItsImage(t *testing.T) {
	for _, k := range []backlog{plainBacklog, sqsFIFOBacklog, {groups: 1, attributeBytes: 52}} {
		original, loaded := k.fill(50_000), New(Caps{})
		loader, blocks := NewLoader(loaded), 0
		require.NoError(t, original.Freeze().Encode(func(block []byte) error {
			blocks++
			return loader.Load(block)
		}))
		require.Greater(t, blocks, 1)
		require.Equal(t, original.gauges, loaded.gauges)
		want, got := &original.byID[1].messages, &loaded.byID[1].messages
		for seq := event.Seq(1); seq <= original.lastSeq; seq++ {
			require.True(t, *want.Get(seq) == *got.Get(seq) && got.Extra(seq).AttributeBytes == k.attributeBytes, "message %d", seq)
		}
		drain(loaded)
	}
}

func BenchmarkBacklogMemory(b *testing.B) {
	for _, k := range []backlog{
		plainBacklog,
		{name: "standard-attributes", attributeBytes: 52},
		{name: "standard-1-group", groups: 1},
		{name: "standard-1000-groups", groups: 1000},
		{name: "standard-own-groups", groups: longBacklog},
		{name: "fifo-1-group", fifo: true, groups: 1},
		{name: "fifo-1000-groups", fifo: true, groups: 1000},
		{name: "fifo-groups-of-4", fifo: true, groups: longBacklog / 4},
		{name: "fifo-own-groups", fifo: true, groups: longBacklog},
		sqsFIFOBacklog,
	} {
		b.Run(k.name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(k.bytesPerMessage(longBacklog), "B/message")
			}
		})
	}
}

func BenchmarkBacklogDrain(b *testing.B) {
	for _, k := range []backlog{plainBacklog, {name: "standard-1000-groups", groups: 1000}, sqsFIFOBacklog} {
		b.Run(k.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				s := k.fill(longBacklog)
				b.StartTimer()
				drain(s)
			}
		})
	}
}

func drain(s *State) {
	var d Decision
	var grant Grant
	for s.gauges.Total > 0 {
		d.Begin(s, s.now)
		grant = d.Receive(1, Receive{Max: 10, MaxBytes: MaxBatchBytes}, grant.Messages)
		for _, ev := range d.Events() {
			s.Apply(ev)
		}
		s.Apply(&event.Removed{QueueID: 1, Cause: event.ByAck, Seqs: d.lease.Seqs})
	}
}

func BenchmarkBacklogCheckpoint(b *testing.B) {
	for _, k := range []backlog{plainBacklog, sqsFIFOBacklog} {
		image := k.fill(longBacklog).Freeze()
		b.Run(k.name+"/Encode", func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, image.Encode(func([]byte) error { return nil }))
			}
		})
		b.Run(k.name+"/Payloads", func(b *testing.B) {
			for b.Loop() {
				var bytes int64
				for ref := range image.Payloads {
					bytes += int64(ref.Size)
				}
				require.Equal(b, image.StoredBytes, bytes)
			}
		})
	}
}
