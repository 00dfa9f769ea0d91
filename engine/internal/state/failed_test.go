package state

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPassLeavesAMessageThatFailsAfterItsStart(t *testing.T) {
	s := newFormatOneSpool(t)
	s.send(sweepStep + 1)
	failNext := func() {
		lease := s.lease()
		s.do(func(d *Decision) error { return d.Fail(lease, "") })
	}
	for range sweepStep {
		failNext()
	}
	pass := &FailedPass{Discard: true}
	step := func(d *Decision) error {
		_, err := d.StepFailed("q", pass)
		return err
	}
	s.do(step)
	failNext()
	s.do(step)
	require.True(t, pass.Done)
	require.EqualValues(t, 1, s.gauges.Total)
}
