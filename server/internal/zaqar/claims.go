package zaqar

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	defaultClaimTTL = 300
	defaultGrace    = 60
	// unknownClaim stands for a malformed id. The engine issues only odd ones.
	unknownClaim engine.ClaimID = 2
)

func formatClaimID(id engine.ClaimID) string { return fmt.Sprintf("%016x", uint64(id)) }

func parseClaimID(text string) engine.ClaimID {
	if id, err := strconv.ParseUint(text, 16, 64); err == nil && id != 0 {
		return engine.ClaimID(id)
	}
	return unknownClaim
}

func (c *call) claimPath(id engine.ClaimID) string {
	return c.queuePath(c.queue) + "/claims/" + formatClaimID(id)
}

// readTerms reads a claim's ttl and grace. As in Zaqar, the range of the grace is
// checked when a claim is made, but not when it is renewed.
func (c *call) readTerms(renewing bool) (engine.ClaimTerms, error) {
	read, ttlDefault, graceDefault := c.body, defaultClaimTTL, defaultGrace
	if renewing || c.version == v1 {
		read = c.requiredBody
	}
	var given struct {
		TTL   jsontext.Value `json:"ttl"`
		Grace jsontext.Value `json:"grace"`
	}
	body, err := read(jsontext.KindBeginObject, 0)
	if err != nil {
		return engine.ClaimTerms{}, err
	}
	if err := decode(body, &given); err != nil {
		return engine.ClaimTerms{}, err
	}
	for _, value := range []*jsontext.Value{&given.TTL, &given.Grace} {
		if c.version > v1 && isNull(*value) { // The Python client sends null for what it was not given.
			*value = nil
		}
	}
	if c.version == v1 {
		ttlDefault, graceDefault = required, required
		if renewing {
			graceDefault = 0
		}
	}
	ttl, ttlErr := c.limited("ttl", given.TTL, claimTTL, ttlDefault)
	grace, graceErr := c.limited("grace", given.Grace, claimGrace, graceDefault)
	if renewing && given.Grace != nil {
		grace, graceErr = integer("grace", given.Grace)
	}
	return engine.ClaimTerms{Length: duration(ttl), Grace: duration(grace)}, cmp.Or(ttlErr, graceErr)
}

var errClientLeft = refuse(fasthttp.StatusServiceUnavailable, "the client closed its connection, so it is given no messages")

// takesMessages reports whether the request is a claim or a pop.
func (c *call) takesMessages() bool {
	return (c.ctx.IsPost() && c.pattern == "/queues/*/claims") || (c.ctx.IsDelete() && c.parameter("pop") != "")
}

func (c *call) claim() error {
	count, countErr := c.count("limit", messagePaging)
	terms, termsErr := c.readTerms(false)
	if err := cmp.Or(countErr, termsErr); err != nil {
		return err
	}
	claim, err := ask(c, func(spool *engine.Spool) (engine.Claim, error) {
		return spool.Claim(web.Context(c.ctx), c.queue, count, terms)
	})
	if err != nil && !missing(err) {
		return err
	}
	if len(claim.Messages) == 0 {
		return c.noContent()
	}
	if web.ClientLeft(c.ctx) { // The claim was slow to commit.
		return c.release(claim.ID)
	}
	c.ctx.Response.Header.Set(fasthttp.HeaderLocation, c.claimPath(claim.ID))
	return c.replyMessages(fasthttp.StatusCreated, c.show(claim.Messages, true))
}

func asNotFound(err error) error {
	if fault.KindOf(err) == fault.StaleToken {
		return refuse(fasthttp.StatusNotFound, "%v", err)
	}
	return err
}

func (c *call) getClaim() error {
	claim, err := ask(c, func(spool *engine.Spool) (engine.Claim, error) {
		return spool.FindClaim(web.Context(c.ctx), c.queue, parseClaimID(c.subject))
	})
	if err != nil {
		return asNotFound(err)
	}
	return c.reply(fasthttp.StatusOK, object{
		"age": seconds(claim.Age), "ttl": seconds(claim.Length), "href": c.claimPath(claim.ID), "messages": c.show(claim.Messages, true),
	})
}

func (c *call) renewClaim() error {
	terms, err := c.readTerms(true)
	if err != nil {
		return err
	}
	return asNotFound(c.tell(func(spool *engine.Spool) error {
		return spool.RenewClaim(uninterrupted, c.queue, parseClaimID(c.subject), terms)
	}))
}

// renewNoClaim refuses a PATCH of /claims with no id. Marconi's documentation shows
// that form, so it gets a 400 that explains, and not a 405.
func (c *call) renewNoClaim() error {
	if _, err := c.readTerms(true); err != nil {
		return err
	}
	return invalid("give the claim's id, as in %s/claims/ID", c.queuePath(c.queue))
}

func (c *call) releaseClaim() error { return c.release(parseClaimID(c.subject)) }

func (c *call) release(claim engine.ClaimID) error {
	err := c.tell(func(spool *engine.Spool) error {
		return spool.ReleaseClaim(web.Context(c.ctx), c.queue, claim)
	})
	if fault.KindOf(err) == fault.StaleToken {
		return nil
	}
	return unlessMissing(err)
}
