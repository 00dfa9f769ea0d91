package server

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/bobbin-queue/bobbin/server/internal/web"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// ZaqarLimits are the seven limits of Marconi's [limits:transport]. A field of 0
// takes Marconi's default. docs/zaqar.md gives the ranges.
type ZaqarLimits struct {
	// QueuePaging and MessagePaging are queue_paging_uplimit and message_paging_uplimit.
	QueuePaging, MessagePaging int
	// These are message_ttl_max, claim_ttl_max and claim_grace_max, in seconds.
	MessageTTL, ClaimTTL, ClaimGrace int
	// These are metadata_size_uplimit and message_size_uplimit.
	MetadataBytes, MessageBytes int
}

// Set changes the limit that has the given name in marconi.conf.
func (l *ZaqarLimits) Set(name, value string) error { return (*zaqar.Limits)(l).Set(name, value) }

// ZaqarLimit is one limit, under its name in marconi.conf.
type ZaqarLimit = zaqar.LimitValue

// All lists the seven limits as they are in force.
func (l *ZaqarLimits) All() []ZaqarLimit { return zaqar.Limits(*l).Values() }

const (
	limitsSection  = "limits:transport"
	maxMarconiConf = 1 << 20
)

// ReadMarconiConf sets the limits that a marconi.conf sets, and reports whether
// it has a section for them. Its other sections are ignored.
func (l *ZaqarLimits) ReadMarconiConf(conf io.Reader) (found bool, err error) {
	text, err := io.ReadAll(io.LimitReader(conf, maxMarconiConf+1))
	if err != nil {
		return false, err
	}
	if len(text) > maxMarconiConf {
		return false, fmt.Errorf("it is over the limit of %d bytes", maxMarconiConf)
	}
	text, err = web.Text(text)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return false, fmt.Errorf("it is not text; save it as UTF-8")
	}
	section := ownSection(string(text))
	// A line with no value is read as a key, so that Set refuses it by name.
	file, err := ini.LoadSources(ini.LoadOptions{Insensitive: true, AllowBooleanKeys: true, IgnoreContinuation: true}, section)
	if err != nil {
		return false, fmt.Errorf("[%s]: %w", limitsSection, err)
	}
	for _, key := range file.Section(limitsSection).Keys() {
		if err := l.Set(key.Name(), key.Value()); err != nil {
			return false, fmt.Errorf("[%s]: %w", limitsSection, err)
		}
	}
	return len(section) > 0, nil
}

// ownSection returns the lines of [limits:transport]. The parser must not see the
// other sections: its errors would quote their passwords, and it would take an
// unmatched quote in one of them for the start of a value that spans lines.
func ownSection(conf string) (kept []byte) {
	inside := false
	for line := range strings.FieldsFuncSeq(conf, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "["); isHeader {
			name, _, _ := strings.Cut(header, "]")
			inside, line = strings.EqualFold(strings.TrimSpace(name), limitsSection), "["+limitsSection+"]"
		}
		if inside {
			kept = append(append(kept, line...), '\n')
		}
	}
	return kept
}
