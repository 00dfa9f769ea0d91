package sqs_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func (q queue) readsAsUnencrypted() {
	q.t.Helper()
	got := q.attributes()
	require.Equal(q.t, "false", got["SqsManagedSseEnabled"])
	require.NotContains(q.t, got, "KmsMasterKeyId")
	require.NotContains(q.t, got, "KmsDataKeyReusePeriodSeconds")
}

func TestEncryptionIsRefused(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	for _, given := range []attrs{
		{"SqsManagedSseEnabled": "true"}, {"SqsManagedSseEnabled": "True", "KmsMasterKeyId": ""},
		{"KmsMasterKeyId": "alias/aws/sqs"}, {"KmsMasterKeyId": "key", "SqsManagedSseEnabled": "false"},
	} {
		q.set(badValue, given)
		r.tryCreate(badValue, "new", given)
		r.tryCreate(badValue, "q", given)
		_, err := r.sdk.SetQueueAttributes(t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: q.url, Attributes: given})
		require.ErrorContains(t, err, "does not encrypt")
		require.ErrorContains(t, err, "encrypted volume")
	}
	q.set(badName, attrs{"SqsManagedSseEnabled": "true", "KmsMasterKeyId": "key"})
}

func TestAskingForNoEncryptionIsAccepted(t *testing.T) {
	r := newRig(t)
	for _, given := range []attrs{
		{"SqsManagedSseEnabled": "false"}, {"SqsManagedSseEnabled": "False"}, {"SqsManagedSseEnabled": ""}, {"KmsMasterKeyId": ""},
		// Terraform and others give the period's default although they give no key.
		{"KmsMasterKeyId": "", "KmsDataKeyReusePeriodSeconds": "300"},
	} {
		q := r.create("q", given)
		q.set(accepted, given)
		q.readsAsUnencrypted()
	}
	for _, period := range []string{"59", "86401", "ten"} {
		r.queue("q").set(badValue, attrs{"KmsDataKeyReusePeriodSeconds": period})
	}
}

// The first release accepted these attributes, and stored them as properties.
func TestAQueueStoredAsEncryptedReadsAsUnencrypted(t *testing.T) {
	r := newRig(t)
	q := r.create("q", nil)
	require.NoError(t, r.spool().Configure(t.Context(), "q", func(config *engine.Config) error {
		config.Properties = config.Properties.Edit(func(values map[string]string) {
			values["sqs.SqsManagedSseEnabled"] = "true"
			values["sqs.KmsMasterKeyId"] = "key"
			values["sqs.KmsDataKeyReusePeriodSeconds"] = "60"
		})
		return nil
	}))
	q.readsAsUnencrypted()
	r.tryCreate(badValue, "q", attrs{"SqsManagedSseEnabled": "true"})
	r.tryCreate(badValue, "q", attrs{"KmsMasterKeyId": "key"})
	q.set(accepted, attrs{"DelaySeconds": "1"})
}
