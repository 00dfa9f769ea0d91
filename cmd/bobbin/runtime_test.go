package main

import (
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/stretchr/testify/require"
)

func TestTheLowerOfTheSettingAndTheContainerLimitsMemory(t *testing.T) {
	noContainer := func() (uint64, error) { return 0, memlimit.ErrNoLimit }
	require.EqualValues(t, 0, lowerLimit(0, noContainer))
	require.EqualValues(t, 500, lowerLimit(500, noContainer))
	require.EqualValues(t, 900, lowerLimit(0, memlimit.Limit(1000)))
	require.EqualValues(t, 900, lowerLimit(2000, memlimit.Limit(1000)))
	require.EqualValues(t, 500, lowerLimit(500, memlimit.Limit(1000)))
}
