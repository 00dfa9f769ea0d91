package server_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestAnUnreadablePayloadIsNoMissingMessage(t *testing.T) {
	r := newRig(t, "")
	r.send("precious")
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "read" && filepath.Ext(op.Path) == ".seg" {
			return syscall.EIO
		}
		return nil
	})
	r.call("GET /queues/q/messages/1-1", "").Want(503)
	r.call("POST /queues/q/search", `{"text":"precious"}`, asJSON).Want(503)
	require.Equal(t, "unavailable", r.call("POST /queues/q/search", `{}`, asJSON).Want(200).Text("items.0.state"))

	r.Disk.Intercept(nil)
	require.Equal(t, "precious", r.call("GET /queues/q/messages/1-1", "").Want(200).Text("body"))
}
