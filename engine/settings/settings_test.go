package settings_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// unusual returns a value of a setting that is in range, and is not its default.
func unusual(d settings.Setting) any {
	switch d.Kind {
	case settings.Switch:
		return true
	case settings.QueueName:
		return "other"
	case settings.Group:
		parts := map[string]any{}
		for _, part := range d.Parts {
			parts[part.Name] = unusual(part)
		}
		return parts
	}
	return float64(d.Min + 1)
}

func decoded(t *testing.T, value any) (values map[string]any) {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &values))
	return values
}

func TestEverySettingIsStoredAndReadsBackAsItWasSet(t *testing.T) {
	for _, d := range settings.All {
		written := event.Config{Settings: settings.Default()}
		require.Nil(t, settings.Apply(&written.Settings, map[string]any{d.Name: unusual(d)}, settings.Setting.JSONName))
		require.NoError(t, written.Validate())

		encoder := wire.Encoder(nil)
		written.Code(&encoder)
		var read event.Config
		decoder := wire.Decoder(encoder.Bytes())
		read.Code(&decoder)
		require.NoError(t, decoder.Err())

		want := decoded(t, settings.Values(settings.Default()))
		require.NotEqual(t, want[d.Name], unusual(d))
		want[d.Name] = unusual(d)
		require.Equal(t, want, decoded(t, settings.Values(read.Settings)), "is %s in Config.Code?", d.Name)
	}
}

func TestWritingBackWhatWasReadKeepsWhatItDoesNotShow(t *testing.T) {
	s := settings.Default()
	s.DeadLetter = settings.DeadLetter{Queue: "dead", MaxAttempts: 2, TTL: time.Hour, Create: true}
	s.Backoff = settings.Backoff{Initial: time.Millisecond, Max: time.Second}
	before := s
	require.Nil(t, settings.Apply(&s, decoded(t, settings.Values(s)), settings.Setting.JSONName))
	require.Equal(t, before, s)
}

func TestARefusalNamesTheSettingAndTheCause(t *testing.T) {
	for body, want := range map[string]string{
		`{"maxRetries":1.5}`:                                   "maxRetries: it must be a whole number",
		`{"delaySeconds":1e300}`:                               "delaySeconds: delay must be 0 to 604800 seconds",
		`{"delaySeconds":-1e300}`:                              "delaySeconds: delay must be 0 to 604800 seconds",
		`{"fifo":1}`:                                           "fifo: it must be true or false",
		`{"deadLetter":"dead"}`:                                "deadLetter: it must be its parts by name",
		`{"deadLetter":{"queue":"dead"}}`:                      "deadLetter.maxAttempts: max attempts must be at least 1",
		`{"deadLetter":{"maxAttempts":1}}`:                     "deadLetter.queue: a queue name must be",
		`{"deadLetter":{"maxHolds":1}}`:                        `"deadLetter.maxHolds" is unknown; the names here are queue, maxAttempts`,
		`{"retryBackoff":{"initialSeconds":2,"maxSeconds":1}}`: "retryBackoff: backoff starts at its first delay",
	} {
		refusal := settings.Apply(new(settings.Default()), decoded(t, json.RawMessage(body)), settings.Setting.JSONName)
		require.NotNil(t, refusal, body)
		require.ErrorContains(t, refusal, want)
	}
}

// Nodes of format 1 send settings with these keys.
func TestSettingsKeepTheirKeysBetweenNodes(t *testing.T) {
	const sent = `{"LeaseTimeout":1,"MaxRetries":2,"DedupWindow":3,"Retention":4,"Delay":5,"RateLimit":{"Interval":6,"Burst":7},
		"Backoff":{"Initial":8,"Max":9},"DeadLetter":{"Queue":"q","MaxHolds":10,"TTL":11,"Create":true},"DedupPerGroup":true,"FIFO":true}`
	var s settings.Settings
	require.NoError(t, json.Unmarshal([]byte(sent), &s))
	require.Subset(t, decoded(t, s), decoded(t, json.RawMessage(sent)))
}
