package engine_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

type lastReservation struct{ bytes int }

func (r *lastReservation) Reserve(bytes int) { r.bytes = bytes }

func TestEveryCallThatReturnsPayloadsReservesRoomForThem(t *testing.T) {
	t.Parallel()
	node, err := engine.Open("/data", engine.Options{FS: disktest.New()})
	require.NoError(t, err)
	defer func() { require.NoError(t, node.Close()) }()
	spool, err := node.Spool(engine.DefaultSpool)
	require.NoError(t, err)
	payload := []byte(strings.Repeat("x", 1000))

	for queue, call := range map[string]func(ctx context.Context, queue string, sent engine.Receipt) error{
		"receive": func(ctx context.Context, queue string, _ engine.Receipt) error {
			return errorOnly(spool.Receive(ctx, queue, engine.ReceiveOptions{}))
		},
		"claim": func(ctx context.Context, queue string, _ engine.Receipt) error {
			return errorOnly(spool.Claim(ctx, queue, 1, engine.ClaimTerms{Length: time.Minute}))
		},
		"pop": func(ctx context.Context, queue string, _ engine.Receipt) error {
			return errorOnly(spool.Pop(ctx, queue, 1))
		},
		"read": func(ctx context.Context, queue string, _ engine.Receipt) error {
			return errorOnly(spool.Read(ctx, queue, engine.MessageQuery{}))
		},
		"search": func(ctx context.Context, queue string, _ engine.Receipt) error {
			return errorOnly(spool.Search(ctx, queue, "x", engine.MessageQuery{}))
		},
		"lookup": func(ctx context.Context, queue string, sent engine.Receipt) error {
			return errorOnly(spool.Lookup(ctx, queue, sent.IDs...))
		},
		"inspect": func(ctx context.Context, _ string, sent engine.Receipt) error {
			_, _, err := spool.Inspect(ctx, sent.Handle(0))
			return err
		},
	} {
		_, err := spool.CreateQueue(t.Context(), queue, engine.DefaultSettings())
		require.NoError(t, err)
		sent, err := spool.Send(t.Context(), queue, engine.Message{Payload: payload})
		require.NoError(t, err)
		reserved := &lastReservation{}
		require.NoError(t, call(memory.WithReserver(t.Context(), reserved), queue, sent), queue)
		require.Equal(t, len(payload), reserved.bytes, queue)
	}
}

func errorOnly[T any](_ T, err error) error { return err }
