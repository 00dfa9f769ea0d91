package zaqar_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func (r rig) failPayloadReads() {
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "read" && filepath.Ext(op.Path) == ".seg" {
			return syscall.EIO
		}
		return nil
	})
}

func TestAnUnreadablePayloadIsA503UntilItCanBeRead(t *testing.T) {
	onEveryVersion(t, func(t *testing.T, r rig) {
		id := r.postRaw(message(600, `"precious"`))[0]
		claim := r.call("POST /queues/q/claims", aMinute).Want(201).Header.Get("Location")
		_, claim, _ = strings.Cut(claim, r.version)
		targets := []string{"/queues/q/messages/" + id, "/queues/q/messages?ids=" + id, "/queues/q/messages?include_claimed=true", claim}

		r.failPayloadReads()
		for _, target := range targets {
			require.Contains(t, r.get(target).Want(503).Body, id)
		}
		r.Disk.Intercept(nil)
		for _, target := range targets {
			require.Contains(t, r.get(target).Want(200).Body, "precious")
		}
	})
}

func TestAMarkerDoesNotPassAMessageThatAClaimCouldNotRead(t *testing.T) {
	r := start(t, v2)
	r.postRaw(message(600, `"set aside"`))
	r.failPayloadReads()
	r.call("POST /queues/q/claims", aMinute).Want(503)
	r.get("/queues/q/messages").Want(503)

	r.Disk.Intercept(nil)
	r.postRaw(message(600, `"later"`))
	require.Equal(t, "set aside", r.get("/queues/q/messages").Want(200).Text("messages.0.body"))
}
