package token_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

func FuzzToken(f *testing.F) {
	key, ref := token.NewKey(event.Identity{}), state.Ref{Queue: 1, Seq: 2, Version: 3, EpochByte: 4}
	issued := key.Codec(token.Lease).Format(ref)
	f.Add(issued)
	f.Add(issued[:40] + "\r\n\r\n")
	f.Add(key.Codec(token.Handle).Format(ref))
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Bound(t, 0, 0)
		codec := key.Codec(token.Lease)
		got, _ := codec.Parse(issued) // What this leaves in the codec must not complete the next.
		require.Equal(t, ref, got)
		_, genuine := codec.Parse(text)
		require.Equal(t, text == issued, genuine)
	})
}
