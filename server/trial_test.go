package server_test

import "testing"

func TestATrialMatchesAndStoresNothing(t *testing.T) {
	r := newRig(t, "").withTopic(`{"filter":{"total":[{"numeric":[">",100]}]}}`)
	r.call("PUT /topics/t/subscriptions/all", "").Want(201)
	for body, want := range map[string]string{
		`{"body":"","headers":{"total":"101"},"headerTypes":{"total":"Number"}}`:    `{"subscriptions":["all","q"],"passes":true}`,
		`{"body":"","headers":{"total":"101"},"filter":{"total":[101]}}`:            `{"subscriptions":["all"],"passes":false}`,
		`{"body":"{\"a\":{\"b\":1}}","filter":{"a":{"b":[1]}},"filterOnBody":true}`: `{"subscriptions":["all"],"passes":true}`,
	} {
		r.call("POST /topics/t/try", body).Want(200).Has("", want)
	}
	r.refused("400 invalid_request", "POST /topics/t/try", `{"body":"","filter":{"a":"b"}}`)
	r.refused("404 topic_not_found", "POST /topics/missing/try", `{"body":""}`)
	r.call("GET /topics/t", "").Has("stats.publishedTotal", "0")
}
