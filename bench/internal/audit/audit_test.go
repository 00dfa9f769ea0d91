package audit

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const lease = 100

// story writes a history in which each call takes one unit of time.
type story struct {
	Queue
	invented error
}

func call(at time.Duration, outcome Outcome) Call { return Call{at, at + 1, outcome} }

func (s *story) send(count, group int, outcome Outcome) { s.Begin(count, group).Outcome = outcome }

func (s *story) receive(at time.Duration, deliveries ...Delivery) *Receive {
	r := &Receive{call(at, Done), lease, deliveries}
	s.invented = errors.Join(s.invented, s.Received(r))
	return r
}

func acked(number int, at time.Duration, outcome Outcome) Delivery {
	return Delivery{Number: number, Ack: call(at, outcome)}
}

func TestEachCheckFailsOnlyWhenItShould(t *testing.T) {
	for name, c := range map[string]struct {
		want string
		tell func(*story)
	}{
		"sent and acked":         {"", func(s *story) { s.send(1, 0, Done); s.receive(10, acked(0, 12, Done)) }},
		"never delivered":        {"lost", func(s *story) { s.send(1, 0, Done) }},
		"abandoned and gone":     {"lost", func(s *story) { s.send(1, 0, Done); s.receive(10, Delivery{}) }},
		"gone by a refused ack":  {"lost", func(s *story) { s.send(1, 0, Done); s.receive(10, acked(0, 12, Refused)) }},
		"gone by an unknown ack": {"", func(s *story) { s.send(1, 0, Done); s.receive(10, acked(0, 12, Unknown)) }},
		"in doubt and absent":    {"", func(s *story) { s.send(2, 0, Unknown) }},
		"half a batch":           {"lost", func(s *story) { s.send(2, 0, Unknown); s.receive(10, acked(0, 12, Done)) }},

		"never sent":         {"invented", func(s *story) { s.receive(10, acked(0, 12, Done)) }},
		"unreadable":         {"invented", func(s *story) { s.send(1, 0, Unknown); s.receive(10, acked(-1, 12, Done)) }},
		"refused but stored": {"invented", func(s *story) { s.send(1, 0, Refused); s.receive(10, acked(0, 12, Done)) }},

		"back after an ack": {"returned", func(s *story) {
			s.send(1, 0, Done)
			s.receive(10, acked(0, 12, Done))
			s.receive(500, Delivery{})
		}},
		"back after an unknown ack": {"", func(s *story) {
			s.send(1, 0, Done)
			s.receive(10, acked(0, 12, Unknown))
			s.receive(500, acked(0, 502, Done))
		}},
		"a late reply from before the ack": {"", func(s *story) {
			s.send(1, 0, Done)
			s.receive(200, acked(0, 202, Done))
			s.receive(10, Delivery{}).Ended = 900
		}},

		"leased twice": {"two live leases", func(s *story) {
			s.send(1, 0, Done)
			s.receive(10, Delivery{})
			s.receive(lease, acked(0, lease+2, Done))
		}},
		"leased again after a timeout": {"", func(s *story) {
			s.send(1, 0, Done)
			s.receive(10, Delivery{})
			s.receive(10+lease, acked(0, 200, Done))
		}},
		"leased again after a release": {"", func(s *story) {
			s.send(1, 0, Done)
			s.receive(10, Delivery{Release: call(12, Unknown)})
			s.receive(20, acked(0, 22, Done))
		}},
		"leased again after a refused release": {"two live leases", func(s *story) {
			s.send(1, 0, Done)
			s.receive(10, Delivery{Release: call(12, Refused)})
			s.receive(20, acked(0, 22, Done))
		}},

		"overtaken": {"out of order", func(s *story) {
			s.send(2, 0, Done)
			s.receive(10, acked(1, 12, Done))
			s.receive(20, acked(0, 22, Done))
		}},
		"delivered beside a held one": {"out of order", func(s *story) {
			s.send(2, 0, Done)
			s.receive(10, acked(0, 50, Done))
			s.receive(20, acked(1, 52, Done))
		}},
		"delivered past one further back": {"out of order", func(s *story) {
			s.send(3, 0, Done)
			s.receive(10, acked(0, 50, Done), acked(1, 12, Done))
			s.receive(20, acked(2, 52, Done))
		}},
		"reversed in a reply": {"out of order", func(s *story) { s.send(2, 0, Done); s.receive(10, acked(1, 12, Done), acked(0, 14, Done)) }},
		"in order in a reply": {"", func(s *story) { s.send(2, 0, Done); s.receive(10, acked(0, 12, Done), acked(1, 14, Done)) }},
		"another group first": {"", func(s *story) {
			s.send(1, 0, Done)
			s.send(1, 1, Done)
			s.receive(10, acked(1, 12, Done))
			s.receive(20, acked(0, 22, Done))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{Queue: Queue{FIFO: true}}
			c.tell(s)
			if verdict := errors.Join(append(s.Check(new(Totals)), s.invented)...); c.want == "" {
				require.NoError(t, verdict)
			} else {
				require.ErrorContains(t, verdict, c.want)
				require.NotContains(t, verdict.Error(), "\n", "one fault is one violation")
			}
		})
	}
}
