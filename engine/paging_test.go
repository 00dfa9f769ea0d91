package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestMessagesPageInSendOrder(t *testing.T) {
	r := withQueue(t, nil)
	sent := r.put(make([]engine.Message, 105)...)
	requirePage := func(query engine.MessageQuery, want []engine.ID, wantMore bool) {
		t.Helper()
		page, more, err := r.Messages(ctx, "q", query)
		require.NoError(t, err)
		var ids []engine.ID
		for _, m := range page {
			ids = append(ids, m.ID)
		}
		require.Equal(t, want, ids)
		require.Equal(t, wantMore, more)
	}
	requirePage(engine.MessageQuery{}, sent.IDs[:100], true)
	require.NoError(t, r.DiscardByHandle(ctx, sent.Handle(99)))
	requirePage(engine.MessageQuery{After: sent.IDs[99], Limit: 5}, sent.IDs[100:], false)
	requirePage(engine.MessageQuery{After: sent.IDs[104]}, nil, false)
	r.take(2)
	requirePage(engine.MessageQuery{States: []engine.State{engine.Pending}}, sent.IDs[:2], false)
	requirePage(engine.MessageQuery{States: []engine.State{engine.Visible}, Limit: 1}, sent.IDs[2:3], true)

	for _, query := range []engine.MessageQuery{{Limit: -1}, {Limit: 1001}, {States: []engine.State{"lost"}}} {
		_, _, err := r.Messages(ctx, "q", query)
		requireKind(t, fault.Invalid, err)
	}
}

func TestQueuesPageInNameOrder(t *testing.T) {
	r := newRig(t, engine.Plan{})
	for _, name := range []string{"b", "a.2", "Z", "a", "a.1"} {
		r.create(name, nil)
	}
	requirePage := func(query engine.QueueQuery, want string, wantMore bool) {
		t.Helper()
		page, more, err := r.Queues(ctx, query)
		require.NoError(t, err)
		var names []string
		for _, q := range page {
			names = append(names, q.Name)
		}
		require.Equal(t, want, strings.Join(names, " "))
		require.Equal(t, wantMore, more)
	}
	requirePage(engine.QueueQuery{Limit: 2}, "Z a", true)
	require.NoError(t, r.DeleteQueue(ctx, "a", ""))
	requirePage(engine.QueueQuery{After: "a", Limit: 3}, "a.1 a.2 b", false)
	dotted := func(name string) bool { return strings.Contains(name, ".") }
	requirePage(engine.QueueQuery{Match: dotted, Limit: 2}, "a.1 a.2", false)

	vanishing := func(name string) bool { return name != "Z" || r.DeleteQueue(ctx, name, "") == nil }
	requirePage(engine.QueueQuery{Match: vanishing, Limit: 1}, "a.1", true)
}
