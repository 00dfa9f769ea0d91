package push

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// queueForm is that of a push queue: the payload as it is, signed as Standard Webhooks specifies.
type queueForm struct{}

func (queueForm) Request(job *Job) (http.Header, []byte, error) {
	header := http.Header{"User-Agent": {"Bobbin"}, "Content-Type": {"application/octet-stream"}}
	if jsontext.Value(job.Payload).IsValid() {
		header.Set("Content-Type", "application/json")
	}
	// These are set by their exact names. None can be one of HTTP's own, or be mistaken for one.
	web.EachMessageHeader(job.Details.Headers(), func(name, value string) { header[name] = []string{value} })
	header.Set("Bobbin-Queue", job.Target.Source.Queue)
	header.Set("Bobbin-Message-Id", job.ID.String())
	header.Set("Bobbin-Attempt", strconv.Itoa(job.Attempt))
	if job.Group != "" {
		header.Set("Bobbin-Group", job.Group)
	}
	if job.Target.Push.Headers != "" {
		for name, value := range job.Target.Push.HeaderMap() {
			header.Set(name, value)
		}
	}

	id, sentAt := job.Spool.UUID(job.ID), strconv.FormatInt(job.Now.Unix(), 10)
	mac := hmac.New(sha256.New, job.Target.Push.Key())
	mac.Write([]byte(id + "." + sentAt + "."))
	mac.Write(job.Payload)
	header["webhook-id"], header["webhook-timestamp"] = []string{id}, []string{sentAt}
	header["webhook-signature"] = []string{"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))}
	return header, job.Payload, nil
}

func (queueForm) Judge(_ *Job, result Result) Verdict {
	return Verdict{Done: result.Succeeded(), Delay: result.RetryAfter}
}

// Rate is 0, since the engine applies the queue's own limit.
func (queueForm) Rate(*engine.PushTarget) int { return 0 }
