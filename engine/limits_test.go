package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func requireLimit(t *testing.T, kind fault.Kind, limit int64, err error) {
	t.Helper()
	requireKind(t, kind, err)
	refusal, _ := errors.AsType[*fault.Error](err)
	require.Equal(t, limit, refusal.Max)
}

func TestAPlanCapsQueuesMessagesAndBytes(t *testing.T) {
	r := newRig(t, engine.Plan{Queues: 1, Messages: 3, StoredBytes: 10})
	r.create("q", func(s *engine.Settings) { s.DedupWindow = time.Minute })
	requireLimit(t, fault.QueueLimit, 1, errOf(r.CreateQueue(ctx, "second", engine.DefaultSettings())))

	keyed := engine.Message{Payload: []byte("1234"), DedupKey: "k"}
	r.put(keyed, text("5678"))
	requireLimit(t, fault.StoredByteLimit, 10, errOf(r.Send(ctx, "q", text("abc"))))
	requireLimit(t, fault.MessageLimit, 3, errOf(r.Send(ctx, "q", text("a"), text("b"))))
	r.put(text("90"))
	require.Equal(t, []int{0}, r.put(keyed).Duplicates, "a duplicate needs no room")

	lease := r.takeOne().Lease
	requireLimit(t, fault.StoredByteLimit, 10, errOf(r.AckAndSend(ctx, lease, "q", text("large"))))
	require.NoError(t, errOf(r.AckAndSend(ctx, lease, "q", text("fits"))))
}

func TestASmallerPlanKeepsWhatIsStored(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("a"), text("b"), text("c"))
	r.plan = engine.Plan{Messages: 1}
	r.restart()
	requireKind(t, fault.MessageLimit, errOf(r.Send(ctx, "q", text("d"))))
	require.Equal(t, []string{"a", "b", "c"}, payloads(r.take(10)))
}

func TestARequestOutOfBoundsChangesNothing(t *testing.T) {
	r := withQueue(t, nil)
	send := func(last ...engine.Message) error {
		return errOf(r.Send(ctx, "q", append([]engine.Message{text("sound")}, last...)...))
	}
	receive := func(options engine.ReceiveOptions) error { return errOf(r.Receive(ctx, "q", options)) }
	largest, changes := engine.Message{Payload: make([]byte, 2<<20)}, r.count(changesDisk)

	requireKind(t, fault.TooLarge, send(engine.Message{Payload: make([]byte, 2<<20+1)}))
	requireKind(t, fault.TooLarge, send(slices.Repeat([]engine.Message{largest}, 8)...))
	for name, err := range map[string]error{
		"no messages":       errOf(r.Send(ctx, "q")),
		"50,001 messages":   send(make([]engine.Message, 50_000)...),
		"negative delay":    send(engine.Message{Delay: -1}),
		"delay over a week": send(engine.Message{Delay: 7*day + 1}),
		"long group":        send(engine.Message{Group: strings.Repeat("g", 129)}),
		"unprintable key":   send(engine.Message{DedupKey: "a\n"}),
		"key and hash":      send(engine.Message{DedupKey: "k", DedupHash: new([16]byte)}),
		"empty request key": errOf(r.SendOnce(ctx, "q", "", text("sound"))),
		"receive of 1,001":  receive(engine.ReceiveOptions{Max: 1001}),
		"receive of bytes":  receive(engine.ReceiveOptions{MaxBytes: 16<<20 + 1}),
		"long wait":         receive(engine.ReceiveOptions{Wait: longPoll + 1}),
		"no leases":         errOf(r.AckBatch(ctx, nil)),
		"1,001 leases":      errOf(r.AckBatch(ctx, make([]engine.Lease, 1001))),
		"long queue name":   errOf(r.CreateQueue(ctx, strings.Repeat("q", 81), engine.DefaultSettings())),
	} {
		require.Equal(t, fault.Invalid, fault.KindOf(err), name)
	}
	require.Zero(t, r.stats().AddedTotal)
	require.Zero(t, changes.Load())
}

func TestTheLargestBatchesSurviveACrash(t *testing.T) {
	r := rigOn(t, disktest.New())
	require.NoError(t, r.open())
	r.create("q", nil)
	largest := bulky(0, 2<<20)
	r.put(slices.Repeat([]engine.Message{largest}, 8)...)
	r.put(make([]engine.Message, 1000)...)
	r.crash()
	for _, d := range r.take(8) {
		require.True(t, string(largest.Payload) == string(d.Payload))
	}
	empty := r.take(1000)
	require.Equal(t, make([]string, 1000), payloads(empty))
	r.ackAll(empty)
	require.EqualValues(t, 8, r.stats().Pending)
}

func TestMaxBytesBoundsAReceiveButNeverStarvesIt(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("larger than the bound"), text("ab"), text("cd"), text("e"))
	options := engine.ReceiveOptions{Max: 10, MaxBytes: 4, Buffer: new(engine.Buffer)}
	for _, want := range [][]string{{"larger than the bound"}, {"ab", "cd"}, {"e"}} {
		deliveries, err := r.Receive(ctx, "q", options)
		require.NoError(t, err)
		require.Equal(t, want, payloads(deliveries))
	}
}
