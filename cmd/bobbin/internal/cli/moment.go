package cli

import (
	"errors"
	"time"
)

// Moment is a flag that takes a time in RFC 3339, or a duration for so long ago.
type Moment time.Time

// Type implements pflag.Value.
func (*Moment) Type() string   { return "time" }
func (*Moment) String() string { return "" }

// Set implements pflag.Value.
func (m *Moment) Set(text string) error {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		ago, err := ParseDuration(text)
		if err != nil {
			return errors.New("a time looks like 2030-01-31T09:30:00Z, or like 90m for so long ago")
		}
		at = time.Now().Add(-ago)
	}
	*m = Moment(at)
	return nil
}
