package server_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server"
)

func TestNativeTagsAndPoliciesAreThoseOfSQSAndSNS(t *testing.T) {
	s := newSharing(t, server.Options{})
	const queue, topic, arn = spool + "/queues/q", spool + "/topics/t", "arn:aws:sns:us-east-1:" + acmeNumber + ":t"
	s.owner.native("PUT "+topic, "").Want(201)
	s.owner.sqs("TagQueue", acmeQueue+`,"Tags":{"old":"1","kept":"2"}`).Want(200)
	s.owner.native("PATCH "+queue+"/tags", `{"tags":{"old":null,"new":""}}`).Want(204)
	s.owner.sqs("ListQueueTags", acmeQueue).Has("Tags", `{"kept":"2","new":""}`)
	s.owner.native("PATCH "+topic+"/tags", `{"tags":{"team":"billing"}}`).Want(204)
	require.Contains(t, s.owner.sns("ListTagsForResource", "ResourceArn="+arn).Body, "billing")

	policy := strconv.Quote(policyOf(denying("*", "UntagQueue"), denying("*", "SetQueueAttributes")))
	s.owner.native("PUT "+queue+"/policy", `{"policy":`+policy+`}`).Want(204)
	s.owner.sqs("GetQueueAttributes", acmeQueue+`,"AttributeNames":["Policy"]`).Has("Attributes.Policy", policy)
	s.owner.native("PATCH "+queue+"/tags", `{"tags":{"new":"3"}}`).Want(204)
	requireError(t, "403 forbidden", s.owner.native("PATCH "+queue+"/tags", `{"tags":{"new":"4","kept":null}}`))
	requireError(t, "403 forbidden", s.owner.native("PUT "+queue+"/policy", `{"policy":""}`))
	s.owner.native("GET "+queue+"/tags", "").Has("tags", `{"kept":"2","new":"3"}`)
	s.admin.native("PUT "+queue+"/policy", `{"policy":""}`).Want(204)
	s.owner.native("GET "+queue+"/policy", "").Has("policy", `""`)

	s.owner.native("PUT "+topic+"/policy", `{"policy":`+strconv.Quote(topicPolicy)+`}`).Want(204)
	s.owner.native("GET "+topic+"/policy", "").Has("arn", quoted(arn))
	require.Contains(t, s.owner.sns("GetTopicAttributes", "TopicArn="+arn).Body, "333333333333")
}

func TestBadTagsAndPoliciesChangeNothing(t *testing.T) {
	r := newRig(t, "").withTopic("")
	for _, path := range []string{"/queues/q", "/topics/t"} {
		r.call("PATCH "+path+"/tags", `{"tags":{"a":"b"}}`).Want(204)
		for _, body := range []string{"", `{"tags":{"a":null,"aws:b":"c"}}`, `{"tags":{"a":5}}`, `{"tags":{"a":"` + xs(257) + `"}}`} {
			r.refused("400 invalid_request", "PATCH "+path+"/tags", body)
		}
		for _, body := range []string{"", `{"policy":"{}"}`, `{"policy":{}}`, `{"policy":"\u0000"}`} {
			r.refused("400 invalid_request", "PUT "+path+"/policy", body)
		}
		r.refused("413 payload_too_large", "PUT "+path+"/policy", `{"policy":"`+xs(31<<10)+`"}`)
		r.call("GET "+path+"/tags", "").Has("tags", `{"a":"b"}`)
		r.call("GET "+path+"/policy", "").Has("policy", `""`)
	}
	var many []string
	for i := range 50 {
		many = append(many, fmt.Sprintf(`"%d":""`, i))
	}
	r.refused("400 invalid_request", "PATCH /topics/t/tags", `{"tags":{`+strings.Join(many, ",")+`}}`)
	r.refused("404 queue_not_found", "GET /queues/missing/tags", "")
	r.refused("404 topic_not_found", "GET /topics/missing/policy", "")
}
