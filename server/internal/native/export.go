package native

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// fullExportBytes ends a page. The engine has the same bound on what is stored, but a
// message grows when it is read in an SNS envelope.
const fullExportBytes = 16 << 20

func portableShape(m *engine.Stored) client.PortableMessage {
	envelope := m.Details.Envelope()
	texts := textsOf(envelope.Headers)
	shape := client.PortableMessage{
		ID: m.ID.String(), CreatedAt: m.CreatedAt, State: string(m.State), Attempts: m.Attempts, LastError: m.LastError,
		Group: m.Group, Priority: m.Priority, DeliverAt: m.VisibleAt,
		SQSDedupID: envelope.DedupID, XRayTrace: envelope.XRayTrace, Headers: texts.Headers, HeaderTypes: texts.Types,
	}
	if m.State != engine.Failed { // A message gives up its key when it fails, and a later one may hold that now.
		shape.UniqueKey = m.UniqueKey
	}
	if m.Details != nil {
		shape.Origin, shape.TTLSeconds = m.Details.Origin, int64(m.Details.TTL/time.Second)
	}
	// Control characters would take six bytes each in JSON, so they count as binary.
	if text := string(m.Payload); engine.IsText(text) {
		shape.Body = &text
	} else {
		shape.BodyBase64 = m.Payload
	}
	return shape
}

func (c *call) exportMessages() error {
	query, err := c.readMessageQuery()
	if err != nil {
		return err
	}
	through, err := c.endOfExport()
	if err != nil {
		return err
	}
	found, err := c.spool.Read(web.Context(c.ctx), c.queue, query)
	if err != nil {
		return err
	}
	var page client.ExportPage
	for i, bytes := 0, 0; i < len(found) && found[i].ID.Seq <= through.Seq && bytes < fullExportBytes; i++ {
		m := &found[i]
		page.Items, page.Next, page.Through = append(page.Items, portableShape(m)), m.ID.String(), through.String()
		if m.ID.Seq == through.Seq {
			page.Next = ""
		}
		bytes += len(m.Payload)
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

// endOfExport returns the id that the request gives, or else that of the queue's last message.
func (c *call) endOfExport() (engine.ID, error) {
	if given := c.query("through"); given != nil {
		return engine.ParseID(string(given))
	}
	_, ends, err := c.spool.Ends(uninterrupted, c.queue)
	if len(ends) == 0 {
		return engine.ID{}, err
	}
	return ends[len(ends)-1].ID, nil
}
