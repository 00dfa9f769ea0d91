package server_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
)

func TestADeadLetterRuleReadsTheSameThroughEveryAPI(t *testing.T) {
	u := newSharing(t, server.Options{}).admin
	u.native(inSpool("PUT /queues/dead"), "").Want(201)
	policy := func(attempts string) string {
		return strconv.Quote(`{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:` + acmeNumber + `:dead","maxReceiveCount":` + attempts + `}`)
	}
	requireRule := func(attempts string) {
		t.Helper()
		native, attribute, queue := `{"queue":"dead","maxAttempts":`+attempts+`}`, policy(attempts), `"dead"`
		if attempts == "null" {
			native, attribute, queue = "null", "null", "null"
		}
		u.native(inSpool("GET /queues/q"), "").Has("settings.deadLetter", native).Has("deadLetter", native)
		u.sqs("GetQueueAttributes", acmeQueue+`,"AttributeNames":["All"]`).Has("Attributes.RedrivePolicy", attribute)
		u.zaqar("GET /v2/queues/q", "").Has("_dead_letter_queue", queue).Has("_max_claim_count", attempts)
	}

	u.native(inSpool("PATCH /queues/q"), `{"deadLetter":{"queue":"dead","maxAttempts":2}}`).Want(204)
	requireRule("2")
	// A v1 client neither sees the rule nor removes it.
	u.zaqar("PUT /v1/queues/q/metadata", `{"team":"a"}`).Want(204)
	u.zaqar("GET /v1/queues/q/metadata", "").Has("", `{"team":"a"}`)
	requireRule("2")
	u.zaqar("PATCH /v2/queues/q", `[{"op":"replace","path":"/metadata/_max_claim_count","value":3}]`, zaqarPatch).Want(200)
	requireRule("3")
	u.sqs("SetQueueAttributes", acmeQueue+`,"Attributes":{"RedrivePolicy":`+policy("4")+`}`).Want(200)
	requireRule("4")
	u.native(inSpool("PATCH /queues/q"), `{"deadLetter":null}`).Want(204)
	requireRule("null")
}

func TestANewQueueCannotSendDeadLettersWhereItsMakerCannotSend(t *testing.T) {
	const settings = `{"deadLetter":{"queue":"q","maxAttempts":1}}`
	s := newSharing(t, server.Options{}, denying("*", "SendMessage"))
	requireOutcome(t, "403 forbidden", s.admin.native(inSpool("PUT /queues/feeder"), settings))
	s.admin.setPolicy("").Want(200)
	s.admin.native(inSpool("PUT /queues/feeder"), settings).Want(201)
}

func TestNullClearsAnOptionalSetting(t *testing.T) {
	r := newRig(t, `{"retentionSeconds":90,"retryBackoff":{"initialSeconds":1,"maxSeconds":2}}`)
	r.call("PATCH /queues/q", `{"retentionSeconds":null,"retryBackoff":null}`).Want(204)
	require.Equal(t, engine.DefaultSettings(), sure(r.Node.Spools()[0].Config(t.Context(), "q"))(t).Settings)
}
