//go:build overload

package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// They offer 240 MiB to a disk that takes nothing, in bodies too small for the budget of large ones.
func TestOverloadOfProducersThatOutrunTheDisk(t *testing.T) {
	const producers, mayWait = 3840, 128 << 20 / (64 << 10)
	r := newRigWith(t, servertest.Options{DiskCapacity: 1 << 30}, "")
	stuck, free := t.Context().Done(), make(chan struct{})
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			select {
			case <-free:
			case <-stuck:
			}
		}
		return nil
	})
	payload, replies := xs(64<<10), make(chan *http.Response, producers)
	producer := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 3 * longestWait}
	for range producers {
		go func() {
			response, err := producer.Post(r.URL+spool+"/queues/q/send", "", strings.NewReader(payload))
			if assert.NoError(t, err) {
				_, _ = io.Copy(io.Discard, response.Body)
				assert.NoError(t, response.Body.Close())
			}
			replies <- response
		}()
	}
	counts := map[int]int{}
	for answered := range producers {
		if answered == producers-mayWait {
			require.Equal(t, map[int]int{503: answered}, counts, "the refusals do not wait for the disk")
			close(free)
		}
		response := <-replies //nolint:bodyclose // Its producer has.
		require.NotNil(t, response)
		require.Equal(t, response.StatusCode == 503, response.Header.Get("Retry-After") != "")
		counts[response.StatusCode]++
	}
	require.Equal(t, producers, counts[201]+counts[503])
	require.Greater(t, counts[201], mayWait/2)
	require.EqualValues(t, counts[201], r.queue().JSON("stats.total"))
	r.send("hem")
}
