package envelope

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
)

// A notice goes in front of a published message's attributes, if a subscriber needs
// more of the publish than its body and headers:
//
//	| "pub1" | time, 8 bytes | seq, 8 | epoch, 4 | flags, 1 | topic | base URL | subject | three bodies |
//
// The numbers are at fixed places, so that they can be filled in once they are decided.
const (
	noticeMagic = "pub1"
	timeAt      = len(noticeMagic)
	seqAt       = timeAt + 8
	epochAt     = seqAt + 8
	flagsAt     = epochAt + 4
	partsAt     = flagsAt + 1

	fifoFlag, replayedFlag = 1, 2
)

// Notice is what a Notification is made from, beside the message itself.
type Notice struct {
	Stamp
	Site
	SNSParts
	FIFO, Replayed bool
}

// Stamp is a publish's id, and its time in microseconds since 1970.
type Stamp struct {
	Epoch uint32
	Seq   uint64
	At    int64
}

// Site is how a notification names its topic and links to the server.
type Site struct{ TopicARN, BaseURL string }

// SNSParts are what SNS lets a publisher give beside a message.
type SNSParts struct {
	Subject string
	// These, unless they are empty, take the place of the payload for one kind of subscriber.
	ForQueue, ForHTTP, ForHTTPS string
}

// Append adds the notice as it is stored.
func (n Notice) Append(dst []byte) []byte {
	stored := make([]byte, partsAt)
	copy(stored, noticeMagic)
	n.Overwrite(stored)
	if n.FIFO {
		stored[flagsAt] |= fifoFlag
	}
	if n.Replayed {
		stored[flagsAt] |= replayedFlag
	}
	return appendParts(append(dst, stored...), n.TopicARN, n.BaseURL, n.Subject, n.ForQueue, n.ForHTTP, n.ForHTTPS)
}

// Overwrite puts the stamp into a stored notice.
func (s Stamp) Overwrite(stored []byte) {
	binary.BigEndian.PutUint64(stored[timeAt:], uint64(s.At))
	binary.BigEndian.PutUint64(stored[seqAt:], s.Seq)
	binary.BigEndian.PutUint32(stored[epochAt:], s.Epoch)
}

// CutNotice splits attributes that start with a notice. It returns any others whole.
func CutNotice(stored []byte) (n Notice, rest []byte) {
	if len(stored) < partsAt || !bytes.HasPrefix(stored, []byte(noticeMagic)) {
		return n, stored
	}
	n.Stamp = Stamp{binary.BigEndian.Uint32(stored[epochAt:]), binary.BigEndian.Uint64(stored[seqAt:]), int64(binary.BigEndian.Uint64(stored[timeAt:]))}
	n.FIFO, n.Replayed = stored[flagsAt]&fifoFlag != 0, stored[flagsAt]&replayedFlag != 0
	r := partReader{rest: stored[partsAt:]}
	n.Site, n.SNSParts = Site{r.next(), r.next()}, SNSParts{r.next(), r.next(), r.next(), r.next()}
	if r.broken {
		return Notice{}, stored
	}
	return n, r.rest
}

// Notification is the JSON object in which SNS wraps a message.
type Notification struct {
	Type              string
	MessageID         string `json:"MessageId"`
	SequenceNumber    string `json:",omitzero"`
	Token             string `json:",omitzero"`
	TopicARN          string `json:"TopicArn"`
	Subject           string `json:",omitzero"`
	Message           string
	SubscribeURL      string `json:",omitzero"`
	Timestamp         string
	SignatureVersion  string                           `json:",omitzero"`
	Signature         string                           `json:",omitzero"`
	SigningCertURL    string                           `json:",omitzero"`
	UnsubscribeURL    string                           `json:",omitzero"`
	Replayed          bool                             `json:",omitzero"`
	MessageAttributes map[string]NotificationAttribute `json:",omitempty"`

	// BaseURL is that of the server, as the publisher reached it.
	BaseURL string `json:"-"`
	// Wraps is set if the subscriber gets this, and not the message alone.
	Wraps bool `json:"-"`
}

// NotificationAttribute is a header in a Notification. A binary value is in base64.
type NotificationAttribute struct{ Type, Value string }

// Notification wraps a body and its headers for the subscription that has an id.
func (n Notice) Notification(spool [16]byte, subscription string, body []byte, headers []Header) *Notification {
	wrapped := &Notification{
		Type: "Notification", MessageID: UUID(spool, n.Epoch, n.Seq), TopicARN: n.TopicARN, Subject: n.Subject,
		Timestamp: Timestamp(time.UnixMicro(n.At)), Replayed: n.Replayed, BaseURL: n.BaseURL,
		UnsubscribeURL: n.BaseURL + "/?Action=Unsubscribe&SubscriptionArn=" + n.TopicARN + ":" + subscription,
	}
	wrapped.Message, _ = AsText(body)
	if n.FIFO {
		wrapped.SequenceNumber = SequenceNumber(n.Seq)
	}
	for _, h := range headers {
		if wrapped.MessageAttributes == nil {
			wrapped.MessageAttributes = make(map[string]NotificationAttribute, len(headers))
		}
		if h.IsBinary() {
			h.Value = base64.StdEncoding.EncodeToString([]byte(h.Value))
		}
		wrapped.MessageAttributes[h.Name] = NotificationAttribute{h.Type, h.Value}
	}
	return wrapped
}

// JSON is the same for the same notification.
func (n *Notification) JSON() []byte {
	encoded, _ := json.Marshal(n, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // Text alone cannot fail.
	return encoded
}

// AsText returns a payload as it is if SQS can carry it, and otherwise as a data URL.
func AsText(payload []byte) (text string, encoded bool) {
	text = string(payload)
	if text != "" && IsText(text) {
		return text, false
	}
	return "data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString(payload), true
}

// Timestamp spells a time as SNS does.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// SequenceNumber always has 20 digits, so it also sorts as text.
func SequenceNumber(seq uint64) string { return strconv.FormatUint(1e19+seq, 10) }

// UUID spells the id 1-17 as SSSSSSSS-0000-4001-8000-000000000011. The S are from the
// spool's id. Consumers store these ids to recognise repeats, so the messages of two
// spools, or of a spool that was made again, must not share one.
func UUID(spool [16]byte, epoch uint32, seq uint64) string {
	spelled := uuid.UUID(spool)
	binary.BigEndian.PutUint32(spelled[4:], epoch>>8<<16|0x4000|epoch&0xff)
	binary.BigEndian.PutUint64(spelled[8:], 1<<63|seq)
	return spelled.String()
}

// ParseUUID reads what UUID wrote for the same spool. It returns a seq of 0 for any other text.
func ParseUUID(spool [16]byte, text string) (epoch uint32, seq uint64) {
	spelled, _ := uuid.Parse(text) // A bad one is zero, and fails the test below.
	packed := binary.BigEndian.Uint32(spelled[4:])
	epoch, seq = packed>>16<<8|packed&0xff, binary.BigEndian.Uint64(spelled[8:])&^(1<<63)
	if UUID(spool, epoch, seq) != spelled.String() {
		return 0, 0
	}
	return epoch, seq
}
