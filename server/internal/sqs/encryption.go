package sqs

import (
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

// A server with a master key encrypts every queue, whatever these attributes say. One with
// none refuses an attribute that asks for encryption, and shows every queue as unencrypted,
// whatever is stored for it.
var (
	managedEncryption = kept{"sqs.SqsManagedSseEnabled", "true"}
	kmsKey            = kept{"sqs.KmsMasterKeyId", ""}
	kmsReusePeriod    = kept{"sqs.KmsDataKeyReusePeriodSeconds", "300"}
)

// checkEncryption asks the other nodes, so it must not run within a change to a queue.
func (c *call) checkEncryption(given map[string]aws.Text) error {
	name, managed := "KmsMasterKeyId", strings.EqualFold(string(given["SqsManagedSseEnabled"]), "true")
	switch hasKey := given[name] != ""; {
	case hasKey && managed:
		return invalidAttributeName.With("give KmsMasterKeyId or SqsManagedSseEnabled=true, not both")
	case managed:
		name = "SqsManagedSseEnabled"
	case !hasKey:
		return nil
	}
	if err := c.node.Cluster().CheckEncrypts(uninterrupted); err != nil {
		return invalidAttributeValue.With("the attribute %s: %v", name, err)
	}
	return nil
}

func (c *call) managedEncryption(q *engine.QueueInfo) string {
	if !c.node.Cluster().Encrypts() || c.kmsKey(q) != "" {
		return "false"
	}
	return managedEncryption.in(q.Properties)
}

func (c *call) kmsKey(q *engine.QueueInfo) string {
	if !c.node.Cluster().Encrypts() {
		return ""
	}
	return kmsKey.in(q.Properties)
}

func (c *call) kmsReusePeriod(q *engine.QueueInfo) string {
	if c.kmsKey(q) == "" {
		return ""
	}
	return kmsReusePeriod.in(q.Properties)
}

// setManagedEncryption takes the place of a KMS key, as a queue has one or the other.
func (ch *change) setManagedEncryption() error {
	if ch.value == "" {
		return nil
	}
	enabled, err := boolean(ch.value)
	managedEncryption.store(ch.config, enabled)
	if enabled == "true" {
		kmsKey.store(ch.config, "")
	}
	return err
}

func checkKMSKey(id string) (string, error) {
	const maxBytes = 2048
	if len(id) > maxBytes {
		return "", invalidAttributeValue.With("it is at most %d bytes", maxBytes)
	}
	return id, nil
}
