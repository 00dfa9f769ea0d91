package wal_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal"
)

func TestReadingManySegmentsLeavesTheProcessItsFiles(t *testing.T) {
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 32, Max: usual.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }()

	for range 4 {
		path := t.TempDir()
		require.NoError(t, wal.Create(path, wal.Options{}))
		log, err := wal.Open(path, wal.Options{}, wal.Position{}, nil)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, log.Close()) })
		for range 8 {
			record, err := log.Read(commit(t, log, "in a segment of its own"))
			require.NoError(t, err)
			require.Equal(t, "in a segment of its own", string(record))
			require.NoError(t, log.Shrink())
		}
	}
}
