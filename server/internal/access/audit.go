package access

import (
	"errors"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/time/rate"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// A node records so many refusals at once, and then so many a second. It counts the rest.
const refusalBurst, refusalsPerSecond = 100, 1

// Act is a request, as the audit log tells of it.
type Act struct {
	API, Action string
	// Changes is set if the request is recorded when it succeeds. Any is, when it is refused.
	Changes bool
	// Made is set once its change is certain, even if the rest of it should fail. Minor is as in an engine.Act.
	Made, Minor bool
	// Owner is the account that it is on, which is the caller's if both it and OwnerName are unset.
	Owner     *engine.Account
	OwnerName string
	Spool     *engine.Spool
	// Target and Detail must hold no secret.
	Target, Detail string
}

func newRefusalLimiter() *rate.Limiter { return rate.NewLimiter(refusalsPerSecond, refusalBurst) }

// Audit records a request that has ended with err, if the audit log wants it. It comes before the reply.
func (g *Gate) Audit(ctx *fasthttp.RequestCtx, caller Caller, act *Act, err error) {
	recorded := engine.Act{API: act.API, Action: act.Action, Account: act.OwnerName, Target: act.Target, Detail: act.Detail, Minor: act.Minor}
	switch kind := fault.KindOf(err); {
	case (err == nil || act.Made) && act.Changes:
		recorded.Outcome = engine.Done
	case kind == fault.Unconfirmed && act.Changes:
		recorded.Outcome = engine.Unknown
	case kind != fault.Unauthenticated && kind != fault.Forbidden && kind != fault.Suspended && kind != fault.Blocked:
		return
	case !g.refusals.AllowN(time.Unix(0, 0).Add(g.node.Clock().Elapsed()), 1):
		g.skippedRefusals.Add(1)
		return
	default:
		recorded.Outcome, recorded.Detail, recorded.Skipped = engine.Refused, causeOf(err), int(g.skippedRefusals.Swap(0))
	}
	if address := g.ClientAddress(ctx); address.IsValid() {
		recorded.From = address.String()
	}
	if caller.Key != nil {
		recorded.Key = caller.Key.Info().ID
	}
	for _, account := range []*engine.Account{act.Owner, caller.Account} {
		if recorded.Account == "" && account != nil {
			recorded.Account = account.Info().Name
		}
	}
	if act.Spool != nil {
		recorded.Spool = act.Spool.Name()
	}
	web.Leave(ctx)
	g.node.Audit(recorded)
}

// causeOf returns the engine's own words, which never quote a credential.
func causeOf(err error) string {
	cause, _ := errors.AsType[*fault.Error](err)
	return cause.Message
}
