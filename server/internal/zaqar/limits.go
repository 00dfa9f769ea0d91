package zaqar

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// Limits are documented as server.ZaqarLimits.
type Limits struct {
	QueuePaging, MessagePaging       int
	MessageTTL, ClaimTTL, ClaimGrace int
	MetadataBytes, MessageBytes      int
}

// limit is a setting, under its name in marconi.conf.
type limit struct {
	name string
	// least is the minimum of both the setting and what it governs.
	otherwise, least, most int
	field                  func(*Limits) *int
}

const fiftyYears = 50 * 365 * 24 * 3600

var (
	queuePaging   = limit{"queue_paging_uplimit", 20, 1, 1000, func(l *Limits) *int { return &l.QueuePaging }}
	messagePaging = limit{"message_paging_uplimit", 20, 1, 1000, func(l *Limits) *int { return &l.MessagePaging }}
	messageTTL    = limit{"message_ttl_max", 1_209_600, 60, fiftyYears, func(l *Limits) *int { return &l.MessageTTL }}
	claimTTL      = limit{"claim_ttl_max", 43_200, 60, fiftyYears, func(l *Limits) *int { return &l.ClaimTTL }}
	claimGrace    = limit{"claim_grace_max", 43_200, 60, fiftyYears, func(l *Limits) *int { return &l.ClaimGrace }}
	metadataSize  = limit{"metadata_size_uplimit", 65_536, 1, 1 << 20, func(l *Limits) *int { return &l.MetadataBytes }}
	messageSize   = limit{"message_size_uplimit", 262_144, 1, 2 << 20, func(l *Limits) *int { return &l.MessageBytes }}

	allLimits = []limit{queuePaging, messagePaging, messageTTL, claimTTL, claimGrace, metadataSize, messageSize}
)

func (l Limits) withDefaults() Limits {
	for _, setting := range allLimits {
		*setting.field(&l) = cmp.Or(*setting.field(&l), setting.otherwise)
	}
	return l
}

// Check refuses a limit that is out of its range.
func (l Limits) Check() error {
	l = l.withDefaults()
	for _, setting := range allLimits {
		if err := l.Set(setting.name, strconv.Itoa(*setting.field(&l))); err != nil {
			return err
		}
	}
	return nil
}

// Set changes the limit that has the given name in marconi.conf.
func (l *Limits) Set(name, value string) error {
	var names []string
	for _, setting := range allLimits {
		names = append(names, setting.name)
		if setting.name != name {
			continue
		}
		number, err := strconv.Atoi(value)
		if err != nil || number < setting.least || number > setting.most {
			return fmt.Errorf("%s must be a plain whole number from %d to %d, not %.40q", name, setting.least, setting.most, value)
		}
		*setting.field(l) = number
		return nil
	}
	return fmt.Errorf("there is no limit %.60q; the limits are %s", name, strings.Join(names, ", "))
}

// LimitValue is one limit as it is in force, under its name in marconi.conf.
type LimitValue struct {
	Name      string
	Value     int
	IsDefault bool
}

// Values lists every limit.
func (l Limits) Values() (values []LimitValue) {
	for _, setting := range allLimits {
		given := *setting.field(&l)
		values = append(values, LimitValue{Name: setting.name, Value: cmp.Or(given, setting.otherwise), IsDefault: given == 0})
	}
	return values
}

// within refuses a value that a limit does not allow, and names that limit.
func (l *Limits) within(setting limit, what string, value int) error {
	if most := *setting.field(l); value < setting.least || value > most {
		return invalid("%s must be from %d to %d (%s), not %d", what, setting.least, most, setting.name, value)
	}
	return nil
}

// capped keeps a default within a limit that has been lowered.
func (l *Limits) capped(setting limit, value int) int { return min(value, *setting.field(l)) }

const (
	// escapeFactor is how many times its compact size JSON can take as it is
	// sent, since an escape spends six bytes on one.
	escapeFactor   = 6
	maxRequestSize = 128 << 20
)

func (l *Limits) postLimit(v version) web.BodyLimit {
	if v == v1 {
		return rawLimit(min(maxRequestSize, escapeFactor*l.MessagePaging*l.MessageBytes+web.SmallBody), messageSize)
	}
	return rawLimit(l.MessageBytes, messageSize)
}

func (l *Limits) metadataLimit() web.BodyLimit {
	return rawLimit(escapeFactor*l.MetadataBytes+web.SmallBody, metadataSize)
}

func rawLimit(bytes int, setting limit) web.BodyLimit {
	return web.BodyLimit{Bytes: max(bytes, web.SmallBody), Refusal: fmt.Sprintf("the request must be at most %d bytes, which follows from %s", bytes, setting.name)}
}
