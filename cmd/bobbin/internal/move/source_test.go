package move

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCallsGoOnlyWhereTheQueueIs(t *testing.T) {
	choose := func(host, configured string, hasEndpoint bool) string {
		region, err := chooseRegion(&url.URL{Scheme: "http", Host: host}, configured, hasEndpoint)
		if err != nil {
			return err.Error()
		}
		return region
	}
	for host, want := range map[string]string{
		"sqs.eu-west-1.amazonaws.com": "eu-west-1", "eu-west-1.queue.amazonaws.com": "eu-west-1", "sqs-fips.us-gov-west-1.amazonaws.com": "us-gov-west-1",
		"sqs.cn-north-1.amazonaws.com.cn": "cn-north-1", "sqs.eu-west-1.api.aws": "eu-west-1", "queue.amazonaws.com": "us-east-2",
	} {
		require.Equal(t, want, choose(host, "us-east-2", false), host)
	}
	require.Contains(t, choose("127.0.0.1:9324", "us-east-2", false), "set AWS_ENDPOINT_URL_SQS=http://127.0.0.1:9324")
	require.Equal(t, "us-east-2", choose("127.0.0.1:9324", "us-east-2", true))
	require.Contains(t, choose("127.0.0.1:9324", "", true), "set AWS_REGION")
}
