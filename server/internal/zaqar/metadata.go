package zaqar

import (
	"maps"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
)

// A queue keeps its metadata in one property. The keys that shape a post are
// kept again in another, so that a post need not parse it all.
const (
	metadataProperty = "zaqar.metadata"
	postingProperty  = "zaqar.posting"
)

// The keys that v2 reserves.
const (
	defaultTTLKey    = "_default_message_ttl"
	postSizeKey      = "_max_messages_post_size"
	defaultDelayKey  = "_default_message_delay"
	maxClaimsKey     = "_max_claim_count"
	deadLetterKey    = "_dead_letter_queue"
	deadLetterTTLKey = "_dead_letter_queue_messages_ttl"
	retryPolicyKey   = "_retry_policy"
	encryptKey       = "_enable_encrypt_messages"
)

const (
	defaultMessageTTL = 3600
	maxDelay          = 900
	patchType         = "application/openstack-messaging-v2.0-json-patch"
)

type metadata map[string]jsontext.Value

// metadataOf returns a queue's metadata, with the dead-letter rule that is in force.
//
// Another API may have changed that rule since the metadata was stored, and the
// stored keys are then stale. Only v2 is shown the other API's rule: a v1 client
// could not write back keys that start with an underscore.
func (c *call) metadataOf(config engine.Config) metadata {
	m, rule := parseStored(config.Properties.Get(metadataProperty)), config.DeadLetter
	if stored := m.deadLetter(); stored.Queue == rule.Queue && stored.MaxAttempts == rule.MaxAttempts && stored.TTL == rule.TTL {
		return m
	}
	delete(m, deadLetterKey)
	delete(m, maxClaimsKey)
	delete(m, deadLetterTTLKey)
	if rule.Queue != "" && c.version >= v2 {
		m[deadLetterKey] = strconv.AppendQuote(nil, rule.Queue) // A name has nothing to escape.
		m[maxClaimsKey] = jsonNumber(rule.MaxAttempts)
	}
	return m
}

func jsonNumber(n int) jsontext.Value { return strconv.AppendInt(nil, int64(n), 10) }

func parseStored(property string) metadata {
	stored := metadata{}
	if property != "" {
		_ = decode(jsontext.Value(property), &stored) // It was checked when it was set.
	}
	return stored
}

// number returns 0 for a key that is unset.
func (m metadata) number(key string) int {
	number, _ := strconv.Atoi(string(m[key]))
	return number
}

// text returns a string without its quotes, and any other value as it is written.
func (m metadata) text(key string) string {
	if unquoted, err := jsontext.AppendUnquote(nil, m[key]); err == nil {
		return string(unquoted)
	}
	return string(m[key])
}

func (m metadata) has(wanted map[string]string) bool {
	for key, value := range wanted {
		if m.text(key) != value {
			return false
		}
	}
	return true
}

func (m metadata) deadLetter() engine.DeadLetter {
	if m.number(maxClaimsKey) < 1 || m[deadLetterKey].Kind() != jsontext.KindString {
		return engine.DeadLetter{}
	}
	return engine.DeadLetter{Queue: m.text(deadLetterKey), MaxAttempts: m.number(maxClaimsKey), TTL: duration(m.number(deadLetterTTLKey)), Create: true}
}

func (c *call) reservedDefaults() metadata {
	null := jsontext.Value("null")
	return metadata{
		defaultTTLKey: jsonNumber(c.capped(messageTTL, defaultMessageTTL)), postSizeKey: jsonNumber(c.MessageBytes), defaultDelayKey: jsonNumber(0),
		maxClaimsKey: null, deadLetterKey: null, deadLetterTTLKey: null, encryptKey: jsontext.Value("false"),
	}
}

// shown adds, on v2, the defaults of the reserved keys.
func (c *call) shown(stored metadata) metadata {
	if c.version < v2 {
		return stored
	}
	all := c.reservedDefaults()
	maps.Copy(all, stored)
	return all
}

func (l *Limits) checkReserved(plan engine.Plan, key string, value jsontext.Value) (err error) {
	switch unset := isNull(value); {
	case key == defaultTTLKey || (key == deadLetterTTLKey && !unset):
		_, err = l.readTTL(plan, key, value, required)
	case key == postSizeKey:
		_, err = l.limited(key, value, messageSize, required)
	case key == defaultDelayKey:
		_, err = readDelay(key, value)
	case key == maxClaimsKey && !unset:
		_, err = integer(key, value)
	case key == deadLetterKey && !unset:
		if value.Kind() != jsontext.KindString || !queueName.MatchString(metadata{key: value}.text(key)) {
			err = invalid("%s must be the name of a queue", key)
		}
	case key == retryPolicyKey && !unset:
		_, err = readRetryPolicy(value)
	case key == encryptKey && value.Kind() != jsontext.KindFalse:
		err = invalid("%s can only be false, as it is the server's master key that encrypts every queue", key)
	}
	return err
}

func readDelay(name string, value jsontext.Value) (int, error) {
	delay, err := integer(name, value)
	if err == nil && (delay < 0 || delay > maxDelay) {
		err = invalid("%s must be from 0 to %d, not %d", name, maxDelay, delay)
	}
	return delay, err
}

// readMetadata measures the raw request, as v1.1 and v2 do.
func (c *call) readMetadata(needed bool) (metadata, error) {
	if size := len(c.ctx.PostBody()); c.version > v1 && size > 0 {
		if err := c.within(metadataSize, "the size of the request", size); err != nil {
			return nil, err
		}
	}
	read := c.body
	if needed {
		read = c.requiredBody
	}
	body, err := read(jsontext.KindBeginObject, 0)
	if err != nil {
		return nil, err
	}
	given := metadata{}
	err = decode(body, &given)
	return given, err
}

// storeMetadata checks only the reserved keys that change, so that a limit which
// has since been lowered does not freeze the rest. Likewise it replaces the
// queue's dead-letter rule only if the keys for that change.
func (c *call) storeMetadata(config *engine.Config, given metadata) error {
	old := c.metadataOf(*config)
	for key, value := range given {
		if string(old[key]) != string(value) {
			if err := c.checkReserved(c.caller.Account.Plan(), key, value); err != nil {
				return err
			}
		}
	}
	if rule := given.deadLetter(); rule != old.deadLetter() {
		config.DeadLetter = rule
	}
	return c.keepMetadata(config, given)
}

// keepMetadata replaces the two properties.
func (l *Limits) keepMetadata(config *engine.Config, m metadata) error {
	all, posting := encodeStored(m), metadata{}
	if all != "" {
		if err := l.within(metadataSize, "the compact size of the metadata", len(all)); err != nil {
			return err
		}
	}
	for _, key := range []string{defaultTTLKey, postSizeKey, defaultDelayKey} {
		if value, isSet := m[key]; isSet {
			posting[key] = value
		}
	}
	config.Properties = config.Properties.With(metadataProperty, all).With(postingProperty, encodeStored(posting))
	return nil
}

func encodeStored(m metadata) string {
	if len(m) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(m, lenient, json.Deterministic(true)) // Its values have been parsed once.
	return string(encoded)
}

func (c *call) configure(edit func(*engine.Config) error) error {
	checkedEdit := func(config *engine.Config) error {
		before := config.DeadLetter
		if err := edit(config); err != nil {
			return err
		}
		return c.guard.CheckDeadLetters(c.queue, before, config.DeadLetter)
	}
	c.act = "queue.update"
	return c.tell(func(spool *engine.Spool) error { return spool.Configure(uninterrupted, c.queue, checkedEdit) })
}

func (c *call) getMetadata() error {
	config, err := c.confirmedConfig()
	if err != nil {
		return err
	}
	return c.reply(fasthttp.StatusOK, c.metadataOf(config))
}

func (c *call) putMetadata() error {
	given, err := c.readMetadata(true)
	if err != nil {
		return err
	}
	for key := range given {
		if strings.HasPrefix(key, "_") {
			return invalid("the key %.80q is reserved, as it starts with an underscore", key)
		}
	}
	c.ctx.Response.Header.Set(fasthttp.HeaderLocation, c.here(nil))
	return c.configure(func(config *engine.Config) error { return c.storeMetadata(config, given) })
}

type patchStep struct {
	Op    string         `json:"op"`
	Path  string         `json:"path"`
	Value jsontext.Value `json:"value"`
}

func (step *patchStep) check() error {
	key, inMetadata := strings.CutPrefix(step.Path, "/metadata/")
	switch {
	case step.Op != "add" && step.Op != "replace" && step.Op != "remove":
		return invalid("op must be add, replace or remove")
	case step.Op != "remove" && step.Value == nil:
		return invalid("%s needs a value", step.Op)
	case !inMetadata || key == "" || strings.Contains(key, "/") || !jsontext.Pointer(step.Path).IsValid():
		return invalid("path must be /metadata/ and one key, with ~1 for a slash and ~0 for a tilde")
	}
	return nil
}

func (step *patchStep) apply(to, reserved metadata) error {
	key := jsontext.Pointer(step.Path).LastToken()
	if step.Op != "add" && to[key] == nil && reserved[key] == nil {
		return refuse(fasthttp.StatusConflict, "the metadata has no key %.80q to %s", key, step.Op)
	}
	to[key] = step.Value
	if step.Op == "remove" {
		delete(to, key)
	}
	return nil
}

func (c *call) patchMetadata() error {
	if c.mediaType() != patchType {
		return refuse(fasthttp.StatusUnsupportedMediaType, "a patch needs Content-Type: %s", patchType)
	}
	body, err := c.requiredBody(jsontext.KindBeginArray, 1)
	if err == nil {
		err = eachObject("step", newDecoder(body), (*patchStep).check)
	}
	if err != nil {
		return err
	}
	var patched metadata
	reserved := c.reservedDefaults()
	err = c.configure(func(config *engine.Config) error {
		patched = c.metadataOf(*config)
		if err := eachObject("step", newDecoder(body), func(step *patchStep) error { return step.apply(patched, reserved) }); err != nil {
			return err
		}
		return c.storeMetadata(config, patched)
	})
	if err != nil {
		return err
	}
	return c.reply(fasthttp.StatusOK, c.shown(patched))
}
