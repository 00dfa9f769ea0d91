package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func TestSearchIgnoresHowJSONIsSpaced(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text(`{"id":7,"tags":["a b"]}`), text("{\r\n\t\"ID\" : 7,\n  \"tags\": [ \"a b\" ]\n}"), text(`{"id":8,"tags":["ab"]}`))
	for sought, want := range map[string]int{
		`"id": 7`: 2, `"id":7`: 2, `7,   "tags": [    "a b"  ]}`: 2, `["a b"]`: 2, `["ab"]`: 1, `"id": 9`: 0, `"i d":7`: 0, ` "tags"`: 1,
	} {
		require.Len(t, sure(r.Search(ctx, "q", sought, engine.MessageQuery{}))(t).Hits, want, sought)
	}

	r.put(text("[" + strings.Repeat(" 1 ,  ", 200) + `{ "far" : true }]`))
	hit := sure(r.Search(ctx, "q", `"far":true`, engine.MessageQuery{}))(t).Hits[0]
	require.Equal(t, 48, strings.Index(string(hit.Excerpt), `"far" : true`))
}
