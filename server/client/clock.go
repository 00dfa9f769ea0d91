package client

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"
)

// Clocks lists the spools whose time is in doubt, and those that could not be asked.
type Clocks struct {
	Spools []SpoolClock `json:"spools"`
}

// SpoolClock is how the wall clock of a spool's primary stands to the spool.
type SpoolClock struct {
	Account string `json:"account"`
	Spool   string `json:"spool"`
	// Node is the primary, or empty on a lone node, and Time is what its clock says.
	Node string    `json:"node,omitzero"`
	Time time.Time `json:"time,omitzero"`
	// Waiting is set while nothing expires, because the clock leapt forward by LeapSeconds.
	// Until is when that ends, or zero if the time must be confirmed or corrected first.
	Waiting     bool      `json:"waiting"`
	LeapSeconds int64     `json:"leapSeconds"`
	Until       time.Time `json:"until,omitzero"`
	// SkewSeconds is how far the clock is ahead of the spool's stamps, if they do not follow it.
	SkewSeconds int64 `json:"skewSeconds"`
	// Problem is why the spool could not be asked, or its time was not confirmed.
	Problem string `json:"problem,omitzero"`
}

// ClockConfirmation is the body of a request to confirm the time.
type ClockConfirmation struct {
	Time time.Time `json:"time"`
}

func (a Admin) clockCall(method, path string) *call {
	return a.client.newCallUnder(a.client.root, method, "/admin/v1/clock"+path, "")
}

// Clocks asks every spool of the cluster whether its time is in doubt.
func (a Admin) Clocks(ctx context.Context) (Clocks, error) {
	return fetchJSON[Clocks](ctx, a.clockCall(fasthttp.MethodGet, ""))
}

// ConfirmClock vouches that the time is now. Each spool whose primary's clock
// agrees to within 15 minutes stops waiting, and what is overdue in it expires.
// It lists the spools as they stood before. One with a Problem is not confirmed.
func (a Admin) ConfirmClock(ctx context.Context, now time.Time) (Clocks, error) {
	return fetchJSON[Clocks](ctx, a.clockCall(fasthttp.MethodPost, "/confirm").jsonBody(ClockConfirmation{Time: now}))
}
