package server_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// scenarioLeaseSeconds is the shortest claim that Zaqar allows, so that every API can use it.
const scenarioLeaseSeconds = 60

// queueAPI turns the steps of a scenario into the requests of one API. A method
// that returns only a string returns what its step prints.
type queueAPI interface {
	create(*step) string
	set(*step) string
	deadLetter(*step) string
	settings(*step) string
	send(*step, outgoing) (id, refusal string)
	// receive starts the request, and returns a function that waits for the reply.
	receive(s *step, wait time.Duration) func() received
	settle(s *step, receipt string) string
	purge(*step) string
	counts(*step) string
}

type outgoing struct {
	body, group, key string
	delay            int
	hasDelay         bool
}

// payload is a JSON string, which all three APIs carry unchanged.
func (m outgoing) payload() string { return strconv.Quote(m.body) }

type incoming struct {
	body, receipt string
	fields        map[string]any
}

type received struct {
	messages []incoming
	refusal  string
	// repeated is set if the reply equals the first one to the same request id.
	repeated bool
}

type jsonObject = map[string]any

func marshalled(s *step, value any) string {
	text, err := json.Marshal(value)
	require.NoError(s.t, err, s.about)
	return string(text)
}

// objectsAt returns the elements of an array in a reply, or none if the reply has no body.
func objectsAt(got *reply, path string) (objects []jsonObject) {
	if got.Body == "" {
		return nil
	}
	elements, _ := got.JSON(path).([]any)
	for _, element := range elements {
		objects = append(objects, element.(jsonObject))
	}
	return objects
}

// printFields prints the fields under a path that the step's words name.
func printFields(s *step, got *reply, path string) string {
	var pairs []string
	for _, name := range s.words {
		value := got.JSON(path + "." + name)
		if _, isText := value.(string); !isText {
			value = marshalled(s, value)
		}
		pairs = append(pairs, fmt.Sprintf("%s=%s", name, value))
	}
	return strings.Join(pairs, " ")
}

// printCounts takes names and counts in turn, and leaves out those that are 0.
func printCounts(pairs ...any) string {
	var counts []string
	for pair := range slices.Chunk(pairs, 2) {
		if fmt.Sprint(pair[1]) != "0" {
			counts = append(counts, fmt.Sprintf("%v=%v", pair[0], pair[1]))
		}
	}
	return cmp.Or(strings.Join(counts, " "), "empty")
}

func cannotExpress(s *step) string {
	require.Fail(s.t, "the API has no such request", s.about)
	return ""
}

type nativeAPI struct{ *servertest.Server }

func (n nativeAPI) call(line, body string, headers ...string) *reply {
	return n.Do(inSpool(line), body, append(headers, hangUp)...)
}

func (nativeAPI) refusal(got *reply) string {
	if got.Status < 400 {
		return ""
	}
	return fmt.Sprint("refused: ", got.Status, " ", got.JSON("kind"))
}

// settingsJSON adds the step's options to some settings. The option a.b=1 stands for {"a":{"b":1}}.
func (nativeAPI) settingsJSON(s *step, settings jsonObject) string {
	for name, value := range s.takeAll() {
		outer, inner, nested := strings.Cut(name, ".")
		if !nested {
			settings[name] = json.RawMessage(value)
			continue
		}
		if settings[outer] == nil {
			settings[outer] = jsonObject{}
		}
		settings[outer].(jsonObject)[inner] = json.RawMessage(value)
	}
	return marshalled(s, settings)
}

func (n nativeAPI) create(s *step) string {
	settings := jsonObject{"leaseTimeoutSeconds": scenarioLeaseSeconds, "fifo": slices.Contains(s.words, "fifo")}
	return n.refusal(n.call("PUT /queues/"+s.queue, n.settingsJSON(s, settings)))
}

func (n nativeAPI) set(s *step) string {
	return n.refusal(n.call("PATCH /queues/"+s.queue, n.settingsJSON(s, jsonObject{})))
}

func (n nativeAPI) deadLetter(s *step) string {
	rule := jsonObject{"queue": s.take("to"), "maxAttempts": s.number("attempts", 1)}
	return n.refusal(n.call("PATCH /queues/"+s.queue, marshalled(s, jsonObject{"deadLetter": rule})))
}

func (n nativeAPI) settings(s *step) string { return n.fields(s, "settings") }

func (n nativeAPI) fields(s *step, path string) string {
	got := n.call("GET /queues/"+s.queue, "")
	return cmp.Or(n.refusal(got), printFields(s, got, path))
}

// remove prints "draining" if the queue stays for now.
func (n nativeAPI) remove(s *step) string {
	mode := map[string]string{"delete": "force", "drain": "drain"}[s.verb]
	got := n.call("DELETE /queues/"+s.queue+"?mode="+mode, "")
	if got.Status == 202 {
		return "draining"
	}
	return n.refusal(got)
}

// manage does what an operator would, who finds a message by browsing its queue.
func (n nativeAPI) manage(s *step) string {
	if s.verb == "recover-failed" {
		return n.refusal(n.call("POST /queues/"+s.queue+"/recover-failed", ""))
	}
	for _, item := range objectsAt(n.call("GET /queues/"+s.queue+"/messages?handle=true", "").Want(200), "items") {
		headers := []string{fmt.Sprint("Spooler-Handle: ", item["handle"])}
		if n.call("POST /inspect", "", headers...).Want(200).Body != strconv.Quote(s.words[0]) {
			continue
		}
		if delay, given := s.seconds("delay"); given {
			headers = append(headers, fmt.Sprint("Spooler-Delay-Seconds: ", delay))
		}
		return n.refusal(n.call("POST /"+s.verb, "", headers...))
	}
	return "there is no such message"
}

func (n nativeAPI) send(s *step, m outgoing) (string, string) {
	var headers []string
	if m.group != "" {
		headers = append(headers, "Bobbin-Group: "+m.group)
	}
	if m.key != "" {
		headers = append(headers, "Spooler-Dedup-String: "+m.key)
	}
	if m.hasDelay {
		headers = append(headers, fmt.Sprint("Spooler-Delay-Seconds: ", m.delay))
	}
	got := n.call("POST /queues/"+s.queue+"/send", m.payload(), headers...)
	return id(got), n.refusal(got)
}

func (n nativeAPI) receive(s *step, wait time.Duration) func() received {
	line := fmt.Sprintf("POST /queues/%s/recv-batch?max=%d&waitSeconds=%.0f", s.queue, s.number("max", 10), wait.Seconds())
	answer := n.Go(inSpool(line), "", hangUp)
	return func() received {
		got := answer()
		result := received{refusal: n.refusal(got)}
		for _, m := range objectsAt(got, "messages") {
			result.messages = append(result.messages, incoming{strings.Trim(m["body"].(string), `"`), m["lease"].(string), m})
		}
		return result
	}
}

func (n nativeAPI) settle(s *step, lease string) string {
	headers, body := []string{"Spooler-Lease: " + lease}, ""
	if delay, given := s.seconds("delay"); given && s.verb == "nack" {
		headers = append(headers, fmt.Sprint("Bobbin-Delay-Seconds: ", delay))
	} else if given {
		headers = append(headers, fmt.Sprint("Spooler-Delay-Seconds: ", delay))
	}
	if s.verb == "ack-and-send" {
		headers, body = append(headers, "Spooler-Queue: "+s.queue), strconv.Quote(s.words[1])
	}
	return n.refusal(n.call("POST /"+s.verb, body, headers...))
}

func (n nativeAPI) purge(s *step) string {
	return n.refusal(n.call("POST /queues/"+s.queue+"/purge", ""))
}

func (n nativeAPI) counts(s *step) string {
	got := n.call("GET /queues/"+s.queue, "")
	return cmp.Or(n.refusal(got), printCounts(
		"visible", got.JSON("stats.visible"), "in-flight", got.JSON("stats.pending"), "delayed", got.JSON("stats.delayed"), "failed", got.JSON("stats.failed"),
	))
}

type sqsAPI struct {
	*servertest.Server
	// sends counts the calls, to make a deduplication id for each that has none.
	sends int
	// sequenceNumbers has the number of each message sent to a FIFO queue, and highest that of each queue.
	sequenceNumbers, highest map[string]string
	// replies has the first reply to each ReceiveRequestAttemptId.
	replies map[string]string
}

func newSQSAPI(server *servertest.Server) *sqsAPI {
	return &sqsAPI{Server: server, sequenceNumbers: map[string]string{}, highest: map[string]string{}, replies: map[string]string{}}
}

func (q *sqsAPI) start(s *step, action string, input jsonObject) func() *reply {
	input["QueueUrl"] = s.queue
	return q.Go("POST /", marshalled(s, input), "X-Amz-Target: AmazonSQS."+action, "Content-Type: application/x-amz-json-1.0", hangUp)
}

func (q *sqsAPI) call(s *step, action string, input jsonObject) *reply {
	return q.start(s, action, input)()
}

func (*sqsAPI) refusal(got *reply) string {
	if got.Status < 400 {
		return ""
	}
	code, _, _ := strings.Cut(got.Header.Get("x-amzn-query-error"), ";")
	return fmt.Sprint("refused: ", got.Status, " ", code)
}

func (q *sqsAPI) create(s *step) string {
	attributes := s.takeAll()
	attributes["VisibilityTimeout"] = strconv.Itoa(scenarioLeaseSeconds)
	if slices.Contains(s.words, "fifo") {
		attributes["FifoQueue"] = "true"
	}
	return q.refusal(q.call(s, "CreateQueue", jsonObject{"QueueName": s.queue, "Attributes": attributes}))
}

func (q *sqsAPI) set(s *step) string {
	return q.refusal(q.call(s, "SetQueueAttributes", jsonObject{"Attributes": s.takeAll()}))
}

func (q *sqsAPI) deadLetter(s *step) string {
	policy := jsonObject{"deadLetterTargetArn": "arn:aws:sqs:us-east-1:000000000000:" + s.take("to"), "maxReceiveCount": s.number("attempts", 1)}
	return q.refusal(q.call(s, "SetQueueAttributes", jsonObject{"Attributes": jsonObject{"RedrivePolicy": marshalled(s, policy)}}))
}

func (q *sqsAPI) attributes(s *step) *reply {
	return q.call(s, "GetQueueAttributes", jsonObject{"AttributeNames": []string{"All"}})
}

func (q *sqsAPI) settings(s *step) string {
	got := q.attributes(s)
	return cmp.Or(q.refusal(got), printFields(s, got, "Attributes"))
}

// isFIFO asks the engine, which spares each send a request.
func (q *sqsAPI) isFIFO(s *step) bool {
	queue, err := q.Node.Spools()[0].Queue(s.t.Context(), s.queue)
	return err == nil && queue.Settings.FIFO
}

// send adds the group and the deduplication id that SQS requires on a FIFO
// queue. It checks that sequence numbers rise, and that a duplicate gets its original's.
func (q *sqsAPI) send(s *step, m outgoing) (id, refusal string) {
	q.sends++
	fifo := q.isFIFO(s)
	if fifo {
		m.group, m.key = cmp.Or(m.group, "only"), cmp.Or(m.key, fmt.Sprint("send-", q.sends))
	}
	input := jsonObject{"MessageBody": m.payload()}
	if m.group != "" {
		input["MessageGroupId"] = m.group
	}
	if m.key != "" {
		input["MessageDeduplicationId"] = m.key
	}
	if m.hasDelay {
		input["DelaySeconds"] = m.delay
	}
	got := q.call(s, "SendMessage", input)
	if got.Status != 200 {
		return "", q.refusal(got)
	}
	id = got.Text("MessageId")
	if original, duplicate := q.sequenceNumbers[id]; duplicate {
		require.Equal(s.t, original, got.Text("SequenceNumber"), s.about)
	} else if fifo {
		number := got.Text("SequenceNumber")
		require.Greater(s.t, number, q.highest[s.queue], s.about)
		q.sequenceNumbers[id], q.highest[s.queue] = number, number
	}
	return id, ""
}

func (q *sqsAPI) receive(s *step, wait time.Duration) func() received {
	input := jsonObject{"MaxNumberOfMessages": s.number("max", 10), "WaitTimeSeconds": int(wait.Seconds()), "MessageSystemAttributeNames": []string{"All"}}
	if timeout, given := s.seconds("for"); given {
		input["VisibilityTimeout"] = timeout
	}
	request := s.take("request")
	if request != "" {
		input["ReceiveRequestAttemptId"] = request
	}
	answer := q.start(s, "ReceiveMessage", input)
	return func() received {
		got := answer()
		result := received{refusal: q.refusal(got)}
		for _, m := range objectsAt(got, "Messages") {
			result.messages = append(result.messages, incoming{strings.Trim(m["Body"].(string), `"`), m["ReceiptHandle"].(string), m["Attributes"].(jsonObject)})
		}
		if request != "" {
			reply := marshalled(s, got.JSON(""))
			result.repeated = q.replies[request] == reply
			q.replies[request] = cmp.Or(q.replies[request], reply)
		}
		return result
	}
}

func (q *sqsAPI) settle(s *step, handle string) string {
	input := jsonObject{"ReceiptHandle": handle}
	switch s.verb {
	case "ack":
		return q.refusal(q.call(s, "DeleteMessage", input))
	case "nack":
		input["VisibilityTimeout"], _ = s.seconds("delay")
	case "renew":
		input["VisibilityTimeout"] = scenarioLeaseSeconds
	default:
		return cannotExpress(s)
	}
	return q.refusal(q.call(s, "ChangeMessageVisibility", input))
}

func (q *sqsAPI) purge(s *step) string { return q.refusal(q.call(s, "PurgeQueue", jsonObject{})) }

func (q *sqsAPI) counts(s *step) string {
	const count = "Attributes.ApproximateNumberOfMessages"
	got := q.attributes(s)
	return cmp.Or(q.refusal(got), printCounts("visible", got.JSON(count), "in-flight", got.JSON(count+"NotVisible"), "delayed", got.JSON(count+"Delayed")))
}

// zaqarAPI speaks version 2. A receipt is the href of a claimed message.
type zaqarAPI struct{ *servertest.Server }

func (z zaqarAPI) call(s *step, method, rest, body string, headers ...string) *reply {
	headers = append(headers, "Client-ID: 00000000-0000-4000-8000-000000000001", "X-Project-Id: default", hangUp)
	return z.Do(method+" /v2/queues/"+s.queue+rest, body, headers...)
}

func (zaqarAPI) refusal(got *reply) string {
	if got.Status < 400 {
		return ""
	}
	return fmt.Sprint("refused: ", got.Status)
}

func (z zaqarAPI) create(s *step) string { return z.refusal(z.call(s, "PUT", "", "")) }

// set takes JSON values, and removes a key whose value is empty.
func (z zaqarAPI) set(s *step) string {
	var patch []jsonObject
	for key, value := range s.takeAll() {
		if value == "" {
			patch = append(patch, jsonObject{"op": "remove", "path": "/metadata/" + key})
		} else {
			patch = append(patch, jsonObject{"op": "add", "path": "/metadata/" + key, "value": json.RawMessage(value)})
		}
	}
	return z.refusal(z.call(s, "PATCH", "", marshalled(s, patch), "Content-Type: application/openstack-messaging-v2.0-json-patch"))
}

func (z zaqarAPI) deadLetter(s *step) string {
	s.options["_dead_letter_queue"] = strconv.Quote(s.take("to"))
	s.options["_max_claim_count"] = strconv.Itoa(s.number("attempts", 1))
	return z.set(s)
}

func (z zaqarAPI) settings(s *step) string {
	got := z.call(s, "GET", "", "")
	return cmp.Or(z.refusal(got), printFields(s, got, ""))
}

func (z zaqarAPI) send(s *step, m outgoing) (id, refusal string) {
	if m.group != "" || m.key != "" || m.hasDelay {
		return "", cannotExpress(s)
	}
	got := z.call(s, "POST", "/messages", `{"messages":[{"ttl":1209600,"body":`+m.payload()+`}]}`)
	if got.Status != 201 {
		return "", z.refusal(got)
	}
	return path.Base(got.Text("resources.0")), ""
}

func (z zaqarAPI) receive(s *step, wait time.Duration) func() received {
	require.Zero(s.t, wait, "%s: Zaqar has no long poll", s.about)
	ttl, _ := s.seconds("for")
	got := z.call(s, "POST", fmt.Sprint("/claims?limit=", s.number("max", 10)), fmt.Sprintf(`{"ttl":%d}`, cmp.Or(ttl, scenarioLeaseSeconds)))
	return func() received { return z.messagesIn(got) }
}

func (z zaqarAPI) pop(s *step) received {
	return z.messagesIn(z.call(s, "DELETE", fmt.Sprint("/messages?pop=", s.number("max", 10)), ""))
}

func (z zaqarAPI) messagesIn(got *reply) received {
	result := received{refusal: z.refusal(got)}
	for _, m := range objectsAt(got, "messages") {
		href, _ := m["href"].(string)
		result.messages = append(result.messages, incoming{m["body"].(string), href, m})
	}
	return result
}

// settle nacks or renews a message's whole claim, as Zaqar has nothing finer.
func (z zaqarAPI) settle(s *step, href string) string {
	_, claim, _ := strings.Cut(href, "claim_id=")
	switch s.verb {
	case "ack":
		return z.refusal(z.call(s, "DELETE", "/messages/"+path.Base(href), ""))
	case "nack":
		return z.refusal(z.call(s, "DELETE", "/claims/"+claim, ""))
	case "renew":
		return z.refusal(z.call(s, "PATCH", "/claims/"+claim, fmt.Sprintf(`{"ttl":%d}`, scenarioLeaseSeconds)))
	}
	return cannotExpress(s)
}

func (z zaqarAPI) purge(s *step) string { return z.refusal(z.call(s, "POST", "/purge", "")) }

func (z zaqarAPI) counts(s *step) string {
	got := z.call(s, "GET", "/stats", "")
	return cmp.Or(z.refusal(got), printCounts("visible", got.JSON("messages.free"), "in-flight", got.JSON("messages.claimed")))
}
