package space

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestSendsDoNotWaitForTheEmergencyFileToBeWritten(t *testing.T) {
	files := disktest.New()
	require.NoError(t, files.MakeDir("/data"))
	g, err := NewGuard(files, "/data", clock.NewManual(time.Time{}))
	require.NoError(t, err)

	var firstSync sync.Once
	files.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			firstSync.Do(func() {
				admitted := make(chan bool, 1)
				go func() { admitted <- g.Reserve(100, 0) }()
				require.Eventually(t, func() bool { return len(admitted) > 0 }, 20*time.Second, time.Millisecond)
				require.True(t, <-admitted)
				require.NoError(t, g.RestoreEmergencyFile(), "another spool's checkpoint leaves the write to the first")
			})
		}
		return nil
	})
	require.NoError(t, g.RestoreEmergencyFile())
	require.Greater(t, files.Used(), int64(maxEmergencyBytes))
	require.True(t, g.DeleteEmergencyFile())
	require.Zero(t, files.Used())
}
