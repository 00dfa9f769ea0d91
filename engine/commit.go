package engine

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// Outgoing is a message and the queue or else the topic that it is for.
type Outgoing struct {
	Queue, Topic string
	Message
}

// Commit is acks and sends that happen together: up to 1,000 of each, and at least one.
type Commit struct {
	Ack  []Lease
	Send []Outgoing
	// IdempotencyKey, unless it is empty, makes the commit safe to retry, as in SendOnce.
	// It counts within the queue of the first send, or else of the first ack.
	IdempotencyKey string
	// PublishOptions, unless it is nil, gives those for a topic. Their IdempotencyKey is not used.
	PublishOptions func(topic string) PublishOptions
}

// Committed is the answer to a Commit. Its fields are those of a Receipt.
type Committed struct {
	IDs        []ID
	Duplicates []int
	Repeat     bool
}

// Commit acks messages and sends others, to any queues and topics of the spool, all or none.
// A lease that has ended refuses it as fault.StaleToken. A duplicate does not: it is
// only left out. The acked messages give up their unique keys before the sends take theirs.
func (s *Spool) Commit(ctx context.Context, commit Commit) (Committed, error) {
	command, err := s.newCommit(commit)
	if err != nil {
		return Committed{}, err
	}
	for _, send := range command.Sends {
		defer recycle(send)
	}
	grouped, err := Receipt{}, error(state.ErrRoutesChanged)
	for tries := 0; errors.Is(err, state.ErrRoutesChanged) && tries < maxMatchings; tries++ {
		grouped, err = s.commit(ctx, command, len(commit.Send) <= len(commit.Ack))
	}
	if err != nil {
		return Committed{}, err
	}

	// The answer goes queue by queue, and the caller's messages need not.
	var places []int
	for _, send := range command.Sends {
		places = append(places, send.Places...)
	}
	done := Committed{IDs: make([]ID, len(places)), Repeat: grouped.Repeat}
	for i, id := range grouped.IDs {
		done.IDs[places[i]] = id
	}
	for _, i := range grouped.Duplicates {
		done.Duplicates = append(done.Duplicates, places[i])
	}
	slices.Sort(done.Duplicates)
	return done, nil
}

// commit answers queue by queue. Replaces is as in admit.
func (s *Spool) commit(ctx context.Context, command *state.Commit, replaces bool) (Receipt, error) {
	var bytes int64
	for _, send := range command.Sends {
		if send.Publish != nil {
			routes, err := s.routes(ctx, send.Publish.Topic)
			if err == nil {
				err = routes.Prepare(send)
			}
			if err != nil {
				return Receipt{}, err
			}
			replaces = false
		}
		bytes += logBytes(send)
	}
	room, err := s.admit(bytes, replaces)
	if err != nil {
		return Receipt{}, err
	}
	defer room.release()
	command.DiskFull = room.diskFull
	return decide(ctx, s, func(d *state.Decision) (Receipt, error) {
		answer, err := d.Commit(command)
		return newReceipt(d, answer, nil), err
	})
}

func (s *Spool) newSendTo(to Source, commit *Commit, messages []Message) (*state.Send, error) {
	switch {
	case to.Topic == "":
		return s.newSend(to.Queue, messages)
	case to.Queue != "":
		return nil, fault.New(fault.Invalid, "a message is for a queue or a topic, not both")
	case slices.ContainsFunc(messages, func(m Message) bool { return m.SNS != nil }):
		return nil, fault.New(fault.Invalid, "a message of a commit cannot have SNS parts")
	case commit.PublishOptions == nil:
		return s.newPublish(to.Topic, PublishOptions{}, messages)
	}
	return s.newPublish(to.Topic, commit.PublishOptions(to.Topic), messages)
}

// newCommit checks a commit, and gathers its messages into one send for each queue and topic.
func (s *Spool) newCommit(commit Commit) (*state.Commit, error) {
	if len(commit.Ack)+len(commit.Send) == 0 || max(len(commit.Ack), len(commit.Send)) > state.MaxBatchMessages {
		return nil, fault.New(fault.Invalid, "a commit has up to %d acks and as many sends, and at least one of either (fixed bound, scope: request)", state.MaxBatchMessages)
	}
	command, codec := new(state.Commit), s.tokens.Codec(token.Lease)
	for i, lease := range commit.Ack {
		ref, err := parseLease(codec, lease)
		if err != nil {
			return nil, fault.New(fault.KindOf(err), "ack at index %d: %v", i, err)
		}
		command.Acks = append(command.Acks, ref)
	}
	var targets []Source
	places, bytes := map[Source][]int{}, 0
	for i := range commit.Send {
		out := &commit.Send[i]
		if err := out.check(); err != nil {
			return nil, state.AtMessage(i, len(commit.Send), err)
		}
		to := Source{Topic: out.Topic, Queue: out.Queue}
		if places[to] == nil {
			targets = append(targets, to)
		}
		places[to], bytes = append(places[to], i), bytes+len(out.Payload)+len(out.Attributes)
	}
	if bytes > state.MaxBatchBytes {
		return nil, errBatchTooLarge
	}
	for _, to := range targets {
		var messages []Message
		for _, i := range places[to] {
			messages = append(messages, commit.Send[i].Message)
		}
		send, err := s.newSendTo(to, &commit, messages)
		if err != nil {
			return nil, err
		}
		send.Places, command.Sends = places[to], append(command.Sends, send)
	}
	if err := s.requireFormat2("a commit"); err != nil || commit.IdempotencyKey == "" {
		return command, err
	}
	command.IdempotencyKey, command.Fingerprint = new(event.KeyOf(commit.IdempotencyKey)), commitFingerprint(commit.Ack, command.Sends)
	return command, state.CheckKey("idempotency key", "request", commit.IdempotencyKey)
}

// commitFingerprint is fingerprint for a commit, and is as much a part of the format.
func commitFingerprint(acks []Lease, sends []*state.Send) uint64 {
	var fields []byte
	for _, lease := range acks {
		fields = binary.LittleEndian.AppendUint64(fields, xxhash.Sum64String(string(lease)))
	}
	for _, send := range sends {
		name := send.Queue
		if send.Publish != nil {
			name = event.TopicQueue(send.Publish.Topic)
		}
		fields = binary.LittleEndian.AppendUint64(fields, xxhash.Sum64String(name))
		fields = binary.LittleEndian.AppendUint64(fields, fingerprint(send))
		for _, place := range send.Places {
			fields = binary.AppendUvarint(fields, uint64(place))
		}
	}
	return max(xxhash.Sum64(fields), 1)
}
