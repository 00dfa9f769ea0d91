package server_test

import (
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	ownTopicARN = "arn:aws:sns:us-east-1:000000000000:t"
	onOwnTopic  = "TopicArn=" + ownTopicARN + "&"
	toOwnQueue  = onOwnTopic + "Protocol=sqs&Endpoint=arn:aws:sqs:us-east-1:000000000000:"
)

// attributes takes names and values in turn.
func attributes(pairs ...string) (query string) {
	for i := 0; i < len(pairs); i += 2 {
		query += fmt.Sprintf("&Attributes.entry.%[1]d.key=%[2]s&Attributes.entry.%[1]d.value=%[3]s", i/2+1, pairs[i], url.QueryEscape(pairs[i+1]))
	}
	return query
}

func (r rig) withSNSTopic() user {
	u := user{r: r}
	require.Equal(r.t, ownTopicARN, element(u.sns("CreateTopic", "Name=t").Want(200), "TopicArn"))
	return u
}

const kindPaid = "&MessageAttributes.entry.1.Name=kind&MessageAttributes.entry.1.Value.DataType=String&MessageAttributes.entry.1.Value.StringValue=paid"

func TestSNSDeliversEnvelopesAndRawMessages(t *testing.T) {
	r := newRig(t, "")
	u := r.withSNSTopic()
	r.call("PUT /queues/raw", "").Want(201)
	subscription := element(u.sns("Subscribe", toOwnQueue+"q").Want(200), "SubscriptionArn")
	require.Equal(t, subscription, element(u.sns("Subscribe", toOwnQueue+"q").Want(200), "SubscriptionArn"))
	u.sns("Subscribe", toOwnQueue+"raw"+attributes("RawMessageDelivery", "true", "FilterPolicy", `{"kind":["paid"]}`)).Want(200)
	published := element(u.sns("Publish", onOwnTopic+"Subject=Hi&Message="+url.QueryEscape(`a "b" é`)+kindPaid).Want(200), "MessageId")
	u.sns("Publish", onOwnTopic+"MessageStructure=json&Message="+url.QueryEscape(`{"default":"for all","sqs":"for queues"}`)).Want(200)
	r.Crash()

	r.recv().Want(200).Has("", `{"Type":"Notification","MessageId":"`+published+`","TopicArn":"`+ownTopicARN+`","Subject":"Hi","Message":"a \"b\" é",
		"Timestamp":"`+at(0)+`","UnsubscribeURL":"`+r.URL+`/?Action=Unsubscribe&SubscriptionArn=`+subscription+`",
		"MessageAttributes":{"kind":{"Type":"String","Value":"paid"}}}`)
	r.recv().Want(200).Has("Message", `"for queues"`)
	raw := u.sqs("ReceiveMessage", `"QueueUrl":"/000000000000/raw","MaxNumberOfMessages":10,"MessageAttributeNames":["All"]`).Want(200)
	require.Equal(t, []string{`a "b" é`}, column(raw, "Messages", "Body"))
	raw.Has("Messages.0.MessageAttributes.kind.StringValue", `"paid"`)
}

func TestSNSRefusesByName(t *testing.T) {
	u := newRig(t, "").withSNSTopic()
	for _, refusal := range [][4]string{
		{"Subscribe", onOwnTopic + "Protocol=sms&Endpoint=1", "400 InvalidParameter", "sms"},
		{"Subscribe", onOwnTopic + "Protocol=email&Endpoint=a@b.test", "400 InvalidParameter", "email"},
		{"Subscribe", onOwnTopic + "Protocol=lambda&Endpoint=a", "400 InvalidParameter", "lambda"},
		{"Subscribe", toOwnQueue + "q" + attributes("FilterPolicy", `{"a":[{"near":1}]}`), "400 InvalidParameter", "near"},
		{"Subscribe", toOwnQueue + "q.fifo", "400 InvalidParameter", "FIFO"},
		{"Publish", "PhoneNumber=1&Message=a", "400 InvalidParameter", "SMS"},
		{"Publish", "TopicArn=" + ownTopicARN + "2&Message=a", "404 NotFound", "t2"},
		{"Publish", onOwnTopic + "Message=", "400 InvalidParameter", "(?i)message"},
		{"Publish", onOwnTopic + "Message=" + xs(256<<10+1), "400 InvalidParameter", "262144"},
		{"CreateTopic", "Name=t" + attributes("DisplayName", "other"), "400 InvalidParameter", "exists"},
		{"CreatePlatformApplication", "", "400 InvalidAction", "CreatePlatformApplication"},
	} {
		got := requireOutcome(t, refusal[2], u.sns(refusal[0], refusal[1]), refusal[0])
		require.Regexp(t, refusal[3], element(got, "Message"))
	}
}

func TestAQueuesPolicyCanDenyATopic(t *testing.T) {
	r := newRig(t, "")
	r.withSNSTopic()
	u := r.user("default", engine.RoleAdmin, "")
	u.native(inSpool("PUT /queues/dead"), "").Want(201)
	u.sns("Subscribe", toOwnQueue+"q"+attributes("RedrivePolicy", `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:000000000000:dead"}`)).Want(200)
	deny := policyOf(`"Effect":"Deny","Principal":"*","Action":"sqs:SendMessage","Condition":{"ArnEquals":{"aws:SourceArn":"` + ownTopicARN + `"}}`)
	u.sqs("SetQueueAttributes", `"QueueUrl":"/000000000000/q","Attributes":{"Policy":`+strconv.Quote(deny)+`}`).Want(200)
	u.sns("Publish", onOwnTopic+"Message=a").Want(200)
	u.native(inSpool("POST /topics/t/publish"), "b").Want(201)
	u.native(inSpool("GET /queues/q"), "").Has("stats.total", "0")
	u.native(inSpool("GET /queues/dead"), "").Has("stats.total", "2")
}

func TestAURLGetsSNSMessagesOnlyBetweenConfirmingAndLeaving(t *testing.T) {
	to := newReceiver(t)
	r := newRigWith(t, servertest.Options{Server: server.Options{PushAllow: []string{"127.0.0.1"}}}, "")
	r.withSNSTopic()
	u := r.user("default", engine.RoleAdmin, "")
	follow := func(link any) *reply { return r.Do("GET "+strings.TrimPrefix(fmt.Sprint(link), r.URL), "") }
	policy := attributes("DeliveryPolicy", `{"healthyRetryPolicy":{"numRetries":1,"minDelayTarget":7,"maxDelayTarget":7}}`,
		"RedrivePolicy", `{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:000000000000:q"}`)
	require.Equal(t, "pending confirmation", element(u.sns("Subscribe", onOwnTopic+"Protocol=http&Endpoint="+to.URL+policy).Want(200), "SubscriptionArn"))
	asked := to.next().answer(200, "").fields(t)
	u.sns("Publish", onOwnTopic+"Message=early").Want(200)
	follow(fmt.Sprint(asked["SubscribeURL"], "x")).Want(400)
	follow(asked["SubscribeURL"]).Want(200)

	u.sns("Publish", onOwnTopic+"Message=a").Want(200)
	call := to.next().answer(500, "")
	told := call.fields(t)
	require.Equal(t, []any{"a", "Notification"}, []any{told["Message"], call.Header.Get("X-Amz-Sns-Message-Type")})
	block, _ := pem.Decode([]byte(follow(told["SigningCertURL"]).Want(200).Body))
	digest := crypto.SHA1.New()
	fmt.Fprintf(digest, "Message\na\nMessageId\n%s\nTimestamp\n%s\nTopicArn\n%s\nType\nNotification\n", told["MessageId"], at(0), ownTopicARN)
	public := sure(x509.ParseCertificate(block.Bytes))(t).PublicKey.(*rsa.PublicKey)
	require.NoError(t, rsa.VerifyPKCS1v15(public, crypto.SHA1, digest.Sum(nil), sure(base64.StdEncoding.DecodeString(told["Signature"].(string)))(t)))

	r.awaitPushed()
	r.Crash()
	r.Clock.Advance(7 * time.Second)
	require.Equal(t, call.body, to.next().answer(500, "").body)
	r.awaitPushed()
	u.native(inSpool("POST /queues/q/recv?waitSeconds=0"), "").Want(200).Has("Message", `"a"`)

	subscription := call.Header.Get("X-Amz-Sns-Subscription-Arn")
	follow("/?Action=Unsubscribe&SubscriptionArn=" + subscription).Want(403)
	follow(told["UnsubscribeURL"]).Want(200)
	requireOutcome(t, "400 invalid_request", u.native(inSpool("POST /topics/t/subscriptions/"+strings.TrimPrefix(subscription, ownTopicARN+":")+"/replay"), ""))
	require.Equal(t, "UnsubscribeConfirmation", to.next().answer(200, "").fields(t)["Type"])
	u.sns("Publish", onOwnTopic+"Message=late").Want(200)
	eventually(t, func() bool { return u.native(inSpool("GET /pushes"), "").JSON("items.0.backlog") == 0.0 })
	require.Empty(t, to.calls)
}
