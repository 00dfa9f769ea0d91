package sqs

import "github.com/bobbin-queue/bobbin/engine"

// The server stores payloads as they were sent. So an attribute that asks for
// encryption is refused, and every queue reads as unencrypted, whatever an
// earlier release stored for it.

var errNoEncryption = invalidAttributeValue.With("this server does not encrypt messages; " +
	"keep its data directory and backups on an encrypted volume, and leave this attribute out")

func managedEncryption(*call, *engine.QueueInfo) string { return "false" }

// absent is the value of the attributes that a queue has only with a KMS key.
func absent(*call, *engine.QueueInfo) string { return "" }

func (ch *change) setManagedEncryption() error {
	if ch.value == "" {
		return nil
	}
	enabled, err := boolean(ch.value)
	if err != nil {
		return err
	}
	if enabled == "true" {
		return errNoEncryption
	}
	return nil
}

func (ch *change) setKMSKey() error {
	if ch.value != "" {
		return errNoEncryption
	}
	return nil
}

// setKMSReusePeriod only checks the value. It means nothing without a key, yet
// tools send it with every queue.
func (ch *change) setKMSReusePeriod() error {
	_, err := parseNumber(ch.value, 60, 86_400)
	return err
}
