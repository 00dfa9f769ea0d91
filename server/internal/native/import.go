package native

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// These are SQS's own bounds.
const (
	maxSQSDedupIDBytes = 128
	maxXRayTraceBytes  = 16 << 10
)

var errBookmarkMoved = client.Error{
	Status: fasthttp.StatusConflict, Kind: "bookmark_moved",
	Message: "the bookmark is not where the request says; another import of the same messages may be running",
}

func (c *call) describeBookmark() error {
	name := string(c.query("bookmark"))
	if name == "" {
		return invalid("give the name of a bookmark as the parameter bookmark")
	}
	queue, err := c.spool.Queue(uninterrupted, c.queue)
	if err == nil {
		web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string]string{"text": queue.Bookmark(name)})
	}
	return err
}

func (c *call) importMessages() error {
	var messages []engine.Imported
	read := func(d *jsontext.Decoder) error {
		message, err := c.readPortable(d, len(messages))
		messages = append(messages, message)
		return err
	}
	batch := struct {
		client.ImportBatch
		Messages *jsonList `json:"messages"`
	}{Messages: &jsonList{"messages", read}}
	if err := c.readJSON(&batch); err != nil {
		return err
	}
	move := engine.BookmarkMove{Name: batch.Bookmark, From: batch.From, To: batch.To}
	inStep, err := c.spool.Import(uninterrupted, c.queue, move, messages...)
	if err == nil && !inStep {
		return new(errBookmarkMoved)
	}
	return c.done(err)
}

func (c *call) readPortable(d *jsontext.Decoder, index int) (m engine.Imported, err error) {
	if index == maxBatchMessages {
		return m, invalid("an import holds at most %d messages (fixed bound, scope: request)", maxBatchMessages)
	}
	var given client.PortableMessage
	if err := json.UnmarshalDecode(d, &given); err != nil {
		return m, atIndex(index, invalid("%s", web.DescribeJSONError(err)))
	}
	if given.Origin != "" { // Anyone's redrive would send the message there.
		if err := c.guard.Check(given.Origin, access.SendMessage); err != nil {
			return m, err
		}
	}
	m.Origin = given.Origin
	m.Message, err = importedMessage(&given)
	return m, atIndex(index, err)
}

func importedMessage(given *client.PortableMessage) (m engine.Message, err error) {
	switch {
	case (given.Body == nil) == (given.BodyBase64 == nil):
		return m, invalid("give exactly one of body and bodyBase64")
	case len(given.SQSDedupID) > maxSQSDedupIDBytes || len(given.XRayTrace) > maxXRayTraceBytes || !engine.IsText(given.SQSDedupID+given.XRayTrace):
		return m, invalid("sqsDedupId and xrayTrace are text of at most %d and %d bytes (fixed bound, scope: message)", maxSQSDedupIDBytes, maxXRayTraceBytes)
	}
	headers, err := importedHeaders(given)
	if err != nil {
		return m, err
	}
	m = engine.Message{
		Payload: given.BodyBase64, Group: given.Group, Priority: given.Priority, UniqueKey: given.UniqueKey,
		DeliverAt: given.DeliverAt, ExactDelay: true, TTL: fromSeconds(given.TTLSeconds),
		// As attributes, the headers may be as large as SQS lets them be.
		Attributes: engine.Envelope{Headers: headers, DedupID: given.SQSDedupID, XRayTrace: given.XRayTrace}.Encode(),
	}
	if given.Body != nil {
		m.Payload = []byte(*given.Body)
	}
	return m, nil
}

// importedHeaders reads them one at a time, as SNS and a schedule can give a message more than a send takes.
func importedHeaders(given *client.PortableMessage) (headers []engine.Header, err error) {
	for name := range given.HeaderTypes {
		if _, found := given.Headers[name]; !found {
			return nil, invalid("there is a type for the header %.80q, but no such header", name)
		}
	}
	for name, value := range given.Headers {
		one, err := headerTexts{map[string]string{name: value}, map[string]string{name: given.HeaderTypes[name]}}.over(nil)
		if err != nil {
			return nil, err
		}
		if problem := one[0].Problem(); problem != "" {
			return nil, invalid("the header %.80q %s", name, problem)
		}
		headers = append(headers, one[0])
	}
	return headers, nil
}
