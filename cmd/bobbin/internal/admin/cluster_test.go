package admin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestADeadMemberIsShownWhereItStoppedAndWhen(t *testing.T) {
	dead := client.Member{Node: "n1", Voting: true, Lag: 7, LastSeen: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	require.Equal(t, "n1 behind (lag 7; at entry 93 on 2026-01-02T03:04:05Z)", memberState(dead, 100))

	dead.LagUnknown = true
	require.Equal(t, "n1 behind (lag unknown)", memberState(dead, 100))
}
