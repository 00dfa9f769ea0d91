package past

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestAReplayThatBreaksOffSaysHowToGoOn(t *testing.T) {
	breakOff := func(terms client.ReplayTerms, reached client.Replay) (key string, _ error) {
		r := &replayer{terms: terms}
		r.Err = io.Discard
		err := r.run(func(func(client.Replay)) (client.Replay, error) { return reached, client.ErrUnconfirmed })
		return r.terms.Key, err
	}
	from := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	key, err := breakOff(client.ReplayTerms{From: from, To: from.Add(time.Hour), Into: "retry"}, client.Replay{})
	require.NotEmpty(t, key)
	require.ErrorContains(t, err, "give --from 2020-01-01T00:00:00Z --to 2020-01-01T01:00:00Z --key "+key+" --into retry")

	_, err = breakOff(client.ReplayTerms{Undo: true, Again: true}, client.Replay{Undoes: &client.Event{Position: "9.1"}, SentBefore: 2, Sent: 3, Last: "1-5"})
	require.ErrorContains(t, err, "at least 5 messages; to go on, give --undo --position 9.1 --after 1-5")

	_, err = breakOff(client.ReplayTerms{Undo: true, Again: true, Position: "9.1", After: "1-2"}, client.Replay{})
	require.ErrorContains(t, err, "give --undo --position 9.1 --again --after 1-2")
}
