//go:build clients

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientZaqar(t *testing.T) {
	openAndKeyed(t, func(t *testing.T, start serverStarter) {
		server := start(t, t.TempDir())
		require.Equal(t, "passed v1\npassed v1.1\npassed v2\n", server.runClient(t, debianPython, "testdata/zaqar/tour.py"))
		if server.secret != "" {
			server.secret += "x"
			_, complaints, err := server.tryClient(t, debianPython, "testdata/zaqar/tour.py")
			require.Error(t, err)
			require.Contains(t, complaints, "UnauthorizedError")
		}
	})
}
