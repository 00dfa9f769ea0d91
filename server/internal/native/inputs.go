package native

import (
	"bytes"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// header is one of the API's own request headers, whichever way it is spelled.
type header int

const (
	leaseHeader header = iota
	handleHeader
	queueHeader
	delaySecondsHeader
	delayHeader
	dedupStringHeader
	dedupHashHeader
	groupHeader
	idempotencyHeader
	priorityHeader
	deliverAtHeader
	uniqueKeyHeader
	typesHeader
	headerCount
)

const spoolerPrefix, bobbinPrefix = "Spooler-", "Bobbin-"

// headerNames are the names without a prefix.
var headerNames = [headerCount]string{
	"Lease", "Handle", "Queue", "Delay-Seconds", "Delay", "Dedup-String", "Dedup-Hash", "Group", "Idempotency-Key",
	"Priority", "Deliver-At", "Unique-Key", "Types",
}

var spoolerNames, bobbinNames = withPrefix(spoolerPrefix), withPrefix(bobbinPrefix)

func withPrefix(prefix string) (whole [headerCount]string) {
	for h, name := range headerNames {
		whole[h] = prefix + name
	}
	return whole
}

// headerSet has a bit for each spelling of each header.
type headerSet uint32

const (
	asSpooler headerSet = 1
	asBobbin  headerSet = 1 << 16
	asEither            = asSpooler | asBobbin

	withLease  = asEither << leaseHeader
	withHandle = asEither << handleHeader
	withQueue  = asEither << queueHeader
	withDelay  = asEither<<delaySecondsHeader | asEither<<delayHeader
	withDedup  = asEither<<dedupStringHeader | asEither<<dedupHashHeader

	// Spooler refuses these on its routes, so they have only Bobbin's spelling.
	withBobbinDelay    = asBobbin<<delaySecondsHeader | asBobbin<<delayHeader
	withGroup          = asBobbin << groupHeader
	withIdempotencyKey = asBobbin << idempotencyHeader
	withUniqueKey      = asBobbin << uniqueKeyHeader
	// withTypes also stands for the message's own headers, whose types it gives.
	withTypes      = asBobbin << typesHeader
	withJobOptions = asBobbin<<priorityHeader | asBobbin<<deliverAtHeader | withTypes
)

// kindParameter is the one parameter that may be repeated, as it is a list.
const kindParameter = "kind"

// readInputs keeps the headers, and refuses whatever the route would otherwise ignore.
func (c *call) readInputs(chosen *route) error {
	if err := c.readHeaders(chosen.headers); err != nil {
		return err
	}
	if chosen.body == nil && !isEmptyBody(c.ctx.PostBody()) {
		return invalid("this route takes no body, and was sent one of %d bytes", len(c.ctx.PostBody()))
	}
	return c.checkParameters(chosen.parameters)
}

// isEmptyBody allows for clients that send {} with every request.
func isEmptyBody(body []byte) bool {
	body = bytes.TrimSpace(body)
	return len(body) == 0 || string(body) == "{}"
}

// readHeaders reports an unknown header ahead of a malformed one.
func (c *call) readHeaders(taken headerSet) (malformed error) {
	for name, value := range c.ctx.Request.Header.All() {
		h, spelling := parseHeaderName(name)
		switch {
		case h == headerCount && taken&withTypes != 0 && isMessageHeader(name):
			c.hasMessageHeaders = true
		case spelling == 0:
		case taken&(spelling<<h) == 0:
			if !web.AddedByRelay(c.ctx, name) {
				return unknownHeader(name)
			}
		case c.headers[h] != nil:
			malformed = invalid("the header %s is given more than once, as %s and as %s", headerNames[h], c.spelled(h), name)
		case len(value) == 0:
			malformed = invalid("the header %s is empty; give it a value or leave it out", name)
		default:
			c.headers[h] = value
			c.given |= spelling << h
		}
	}
	return malformed
}

// parseHeaderName returns no spelling for a name with neither prefix, and
// headerCount for an unknown name with one.
func parseHeaderName(name []byte) (h header, spelling headerSet) {
	switch {
	case bytes.HasPrefix(name, []byte(spoolerPrefix)):
		name, spelling = name[len(spoolerPrefix):], asSpooler
	case bytes.HasPrefix(name, []byte(bobbinPrefix)):
		name, spelling = name[len(bobbinPrefix):], asBobbin
	default:
		return headerCount, 0
	}
	for h < headerCount && headerNames[h] != string(name) {
		h++
	}
	return h, spelling
}

// spelled names a header as the request did, or as Spooler does if it is absent.
func (c *call) spelled(h header) string {
	if c.given&(asBobbin<<h) != 0 {
		return bobbinNames[h]
	}
	return spoolerNames[h]
}

// useSpoolerSpelling renames the request's Bobbin- headers to Spooler-, where the
// route takes both, before the request is relayed. During an upgrade the primary may
// run a release that ignores the first, and would deliver a delayed message at once.
func (c *call) useSpoolerSpelling(taken headerSet) {
	for h := range headerCount {
		if c.given&(asBobbin<<h) != 0 && taken&(asSpooler<<h) != 0 {
			c.ctx.Request.Header.Set(spoolerNames[h], string(c.ctx.Request.Header.Peek(bobbinNames[h])))
			c.ctx.Request.Header.Del(bobbinNames[h])
		}
	}
}

func (c *call) checkParameters(taken names) error {
	var seen uint
	for name := range c.ctx.QueryArgs().All() {
		place := slices.IndexFunc(taken, func(known string) bool { return known == string(name) })
		switch {
		case place < 0:
			return unknownParameter(name, taken)
		case seen&(1<<place) != 0 && string(name) != kindParameter:
			return invalid("the parameter %s is given more than once", name)
		}
		seen |= 1 << place
	}
	return nil
}

func unknownParameter(name []byte, taken names) error {
	list := "none"
	if len(taken) > 0 {
		list = strings.Join(taken, ", ")
	}
	return invalid("this route does not take the parameter %.64q; it takes %s", name, list)
}
