//go:build clients

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientZaqar(t *testing.T) {
	output := startServer(t, t.TempDir()).runClient(t, debianPython, "testdata/zaqar/tour.py")
	require.Equal(t, "passed v1\npassed v1.1\npassed v2\n", output)
}
