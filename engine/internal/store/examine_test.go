package store

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestASalvageDropsNoMessageForWantOfOpenFiles(t *testing.T) {
	s, _ := samplePoint(t)
	require.NoError(t, s.Close())
	files := s.options.FS.FS.(*disktest.Disk)
	e := Examination{Repairer: state.Repairer{Note: t.Errorf}}
	require.NoError(t, e.Run(s.options.FS, fuzzDir))
	defer e.Close()
	stored := e.Gauges().Total
	require.NotZero(t, stored)

	files.Intercept(func(disktest.Op) error { return syscall.EMFILE })
	require.ErrorIs(t, e.DropUnreadable(), syscall.EMFILE)
	files.Intercept(nil)
	require.NoError(t, e.DropUnreadable())
	require.Equal(t, stored, e.Gauges().Total)
}
