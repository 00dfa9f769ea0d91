package client

import (
	"errors"
	"math/rand/v2"
	"time"
)

const maxDelaySeconds = 7 * 24 * 60 * 60

// defaultBackoff spreads a queue's default of 10 retries over some 12 minutes.
var defaultBackoff = Backoff{InitialSeconds: 1, MaxSeconds: 300}

func (b Backoff) validate() error {
	inRange := 0 < b.InitialSeconds && b.InitialSeconds <= b.MaxSeconds && b.MaxSeconds <= maxDelaySeconds
	if b != (Backoff{}) && !inRange {
		return errors.New("a backoff needs a first delay above 0, and a longest one from that to 7 days")
	}
	return nil
}

// delay doubles with each retry, less up to a quarter, so that messages which
// failed together do not return together.
func (b Backoff) delay(retries int) time.Duration {
	seconds := b.InitialSeconds
	for ; retries > 0 && seconds < b.MaxSeconds; retries-- {
		seconds *= 2
	}
	seconds = min(seconds, b.MaxSeconds)
	seconds -= rand.N(seconds/4 + 1)
	return time.Duration(seconds) * time.Second
}
