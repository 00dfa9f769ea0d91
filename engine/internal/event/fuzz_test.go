package event_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
)

func decode(data []byte) (events []event.Event, err error) {
	entry, err := event.ParseEntry(data)
	if err == nil {
		err = entry.EachEvent(func(ev event.Event) {
			if sent, ok := ev.(*event.Sent); ok {
				event.OpenPayload(sent.First, entry.PayloadsOf(sent))
			}
			events = append(events, ev)
		})
	}
	return events, err
}

func encode(events []event.Event) []byte {
	var entry event.Builder
	for _, ev := range events {
		entry.Add(ev)
	}
	return entry.Finish()
}

func FuzzEvents(f *testing.F) {
	for _, entry := range fuzztest.Sample(f).Entries {
		f.Add(entry)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bound(t, 3*len(data), 0)
		events, err := decode(data)
		if err != nil {
			return
		}
		again, err := decode(encode(events))
		require.NoError(t, err)
		require.Equal(t, events, again)

		var skimmed event.Builder
		entry, _ := event.ParseEntry(data)
		require.NoError(t, new(event.Skimmer).Skim(entry, skimmed.Add))
		require.Equal(t, encode(events), skimmed.Finish(), "a reused event kept something of the last")
	})
}
