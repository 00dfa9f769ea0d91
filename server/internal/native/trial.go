package native

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// tryPublish tells which subscriptions would want a message, and whether a filter would.
func (c *call) tryPublish() error {
	var given struct {
		messageFields
		Filter       jsontext.Value `json:"filter"`
		FilterOnBody bool           `json:"filterOnBody"`
	}
	if err := c.readJSON(&given); err != nil {
		return err
	}
	message, err := given.message(engine.Message{})
	if err != nil {
		return err
	}
	if given.Filter.Kind() == jsontext.KindNull {
		given.Filter = nil
	}
	trial, err := c.spool.TryPublish(uninterrupted, c.topic, message, string(given.Filter), given.FilterOnBody)
	if err != nil {
		return err
	}
	reached := slices.DeleteFunc(trial.Subscriptions, func(name string) bool {
		_, ofURL := slices.BinarySearch(trial.OfURLs, name)
		return !ofURL && !c.caller.Reaches(name)
	})
	web.WriteJSON(c.ctx, fasthttp.StatusOK, struct {
		Subscriptions []string `json:"subscriptions"`
		Passes        bool     `json:"passes"`
	}{reached, trial.Passes})
	return nil
}
