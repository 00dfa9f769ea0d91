package filter

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
)

func matches(t *testing.T, text string, onBody bool, body string, headers ...envelope.Header) bool {
	t.Helper()
	p, err := Parse(text, onBody)
	require.NoError(t, err, text)
	return len(NewIndex([]*Policy{p}).Matcher().Match([]byte(body), headers)) == 1
}

func TestEachOperator(t *testing.T) {
	for _, row := range []struct{ alternatives, yes, no string }{
		{`"a", 5, true, null`, `"a" 5 5.000001 5e0 true null ["b","a"] [[5]]`, `"A" "5" 5.0001 false "true" [] {"a":1}`},
		{`{"prefix":"ab"}`, `"ab" "abc"`, `"a" "cab" 1`},
		{`{"suffix":".png"}`, `".png" "a.png"`, `"png" "a.png.gz"`},
		{`{"equals-ignore-case":"Été"}`, `"éTÉ"`, `"ete" 1`},
		{`{"wildcard":"a*b*c"}`, `"abc" "a-b-b-c" "abcc"`, `"ac" "abcd" "xabc"`},
		{`{"wildcard":"*.log"}, {"wildcard":"exact"}, {"wildcard":"ab*ba"}`, `".log" "exact" "abba"`, `"exactly" "aba"`},
		{`{"anything-but":["a",1]}`, `"b" 2 "1" true ["a","b"]`, `"a" 1 ["a"] []`},
		{`{"anything-but":{"prefix":"x"}}`, `"ax"`, `"xa"`},
		{`{"anything-but":{"wildcard":"*x*"}}`, `"ab"`, `"axb"`},
		{`{"numeric":[">",0,"<=",5]}`, `0.00001 5 [9,3]`, `0 5.00001 "3" -1 1e999`},
		{`{"numeric":["=",3e2]}, {"numeric":["<",-1]}`, `300 -2`, `-1 301`},
		{`{"cidr":"192.0.2.0/24"}, {"cidr":"2001:db8::/32"}`, `"192.0.2.255" "2001:db8::1"`, `"192.0.3.0" "host" 7`},
		{`{"exists":true}`, `0 false "a"`, `null "" {"a":1}`},
		{`{"exists":false}`, `{"a":1} []`, `0 "a"`},
	} {
		policy := `{"k":[` + row.alternatives + `]}`
		for _, given := range strings.Fields(row.yes) {
			require.True(t, matches(t, policy, true, `{"k":`+given+`}`), "%s on %s", policy, given)
		}
		for _, given := range strings.Fields(row.no) {
			require.False(t, matches(t, policy, true, `{"k":`+given+`}`), "%s on %s", policy, given)
		}
		require.Equal(t, row.alternatives == `{"exists":false}`, matches(t, policy, true, `{"other":1}`), policy)
	}
}

func TestBodiesNestAndChoicesCombine(t *testing.T) {
	for _, policy := range []string{`{"a":{"b":[1]}}`, `{"a.b":[1]}`} {
		for _, body := range []string{`{"a":{"b":1}}`, `{"a.b":1}`, `{"a":[[{"b":2}],{"b":[1]}]}`} {
			require.True(t, matches(t, policy, true, body), "%s on %s", policy, body)
		}
		for _, body := range []string{`{"b":1}`, `[{"a":{"b":1}}]`, `{"a":{"b":1}} x`, `{"a":{"b":1}`, ``, `{"a":` + strings.Repeat("[", 1e6)} {
			require.False(t, matches(t, policy, true, body), "%s on %.40s", policy, body)
		}
	}
	policy := `{"kind":["x"],"$or":[{"a":[1]},{"n":{"$or":[{"b":[2]},{"c":[3]}]}}]}`
	require.True(t, matches(t, policy, true, `{"kind":"x","n":{"c":3}}`))
	require.False(t, matches(t, policy, true, `{"kind":"y","a":1}`))
	require.False(t, matches(t, policy, true, `{"kind":"x","c":3}`))
	require.True(t, matches(t, `{"$or":[{"prefix":"a"},{"prefix":"b"}]}`, true, `{"$or":"be"}`), "with operators it is a key")
}

func TestHeadersAreTyped(t *testing.T) {
	has := func(policy, dataType, value string) bool {
		return matches(t, policy, false, "", envelope.Header{Name: "k", Type: dataType, Value: value})
	}
	require.True(t, has(`{"k":[5]}`, "Number.int", "5.0"))
	require.False(t, has(`{"k":[5]}`, "String", "5"))
	require.True(t, has(`{"k":[5]}`, "String.Array", `["a", 5]`))
	require.True(t, has(`{"k":["[a"]}`, "String.Array", `[a`))
	require.True(t, has(`{"k":[{"exists":false}]}`, "Binary", "x"))
	require.False(t, matches(t, `{"k":[{"exists":false}]}`, false, ""), "a message with no headers matches nothing")
}

func TestRefusalsNameTheCause(t *testing.T) {
	list := func(count int, item string) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	for policy, cause := range map[string]string{
		`{"a":[1]`: "not JSON", `{"a":[1],"a":[2]}`: "twice", `[]`: "object", `{"a":1}`: "array", `{"a":[]}`: "no alternatives",
		`{"a":[[1]]}`: "neither", `{"a":{}}`: "empty", `{"a":[{"like":"x"}]}`: `"like"`, `{"a":[{"prefix":"x","suffix":"y"}]}`: "one operator",
		`{"a":[{"prefix":1}]}`: "string", `{"a":[{"exists":"yes"}]}`: "true or false", `{"a":[{"cidr":"192.0.2.1"}]}`: "block",
		`{"a":[{"numeric":["<",5,">",0]}]}`: "lower end", `{"a":[{"numeric":[">",5,"<",5]}]}`: "lower end", `{"a":[{"numeric":["!",5]}]}`: "comparison",
		`{"a":[{"anything-but":[]}]}`: "anything-but", `{"a":[{"anything-but":{"cidr":"::/0"}}]}`: "anything-but", `{"a":[1e999]}`: "out of range",
		`{"a":[{"wildcard":"****"}]}`: "stars", `{"a":` + list(5, `{"wildcard":"*a*"}`) + `}`: "150 points",
		`{"a":[1],"b":[1],"c":[1],"d":[1],"e":[1],"f":[1]}`: "5 keys", `{"a":{"b":` + list(76, "1") + `}}`: "combinations",
		strings.Repeat(`{"a":`, 40) + "[1]" + strings.Repeat("}", 40): "deep", `{"a":["` + strings.Repeat("x", maxBytes) + `"]}`: "bytes",
	} {
		_, err := Parse(policy, true)
		require.ErrorContains(t, err, cause, "%.80s", policy)
	}
	_, err := Parse(`{"a":{"b":[1]}}`, false)
	require.ErrorContains(t, err, "nested")
	_, err = Parse(`{"$or":[{"a":`+list(75, "1")+`},{"b":`+list(75, "1")+`}]}`, false)
	require.NoError(t, err, "the branches of $or add up")
}

func TestIndexAgreesWithTryingEachPolicy(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[chance.IntN(len(choices))] }
	word := func() string { return `"` + pick("", "a", "ab", "Ab", "abc", "bc") + `"` }
	number := func() string { return fmt.Sprint(chance.IntN(9)) }
	alternative := func() string {
		return pick(word(), number(), `{"prefix":`+word()+`}`, `{"suffix":`+word()+`}`, `{"equals-ignore-case":`+word()+`}`, `{"anything-but":`+word()+`}`,
			`{"wildcard":"`+pick("a*", "*c", "a*bc", "*")+`"}`, `{"numeric":["`+pick("<", ">=", "=")+`",`+number()+`]}`, `{"exists":`+pick("true", "false")+`}`)
	}
	var policies []*Policy
	for range 500 {
		p, err := Parse(fmt.Sprintf(`{"x":[%s,%s],"$or":[{"y":[%s]},{"z":[%s]}]}`, alternative(), alternative(), alternative(), alternative()), true)
		require.NoError(t, err)
		policies = append(policies, p)
	}
	m := NewIndex(policies).Matcher()
	for range 500 {
		body := fmt.Appendf(nil, `{"%s":[%s,%s],"%s":%s}`, pick("x", "x", "w"), word(), number(), pick("y", "z"), pick(word(), number()))
		require.Equal(t, tryEach(policies, body), append([]int(nil), m.Match(body, nil)...), string(body))
	}
}

func tryEach(policies []*Policy, body []byte) (places []int) {
	for place, p := range policies {
		for _, b := range p.branches {
			found, wanted := leaves{}, paths{}
			for _, c := range b {
				wanted.add(c.path)
			}
			if found.readBody(body, wanted) && b.matches(found) {
				places = append(places, place)
				break
			}
		}
	}
	return places
}

func TestOneMatchAmongManyTriesOnlyThatPolicy(t *testing.T) {
	for _, pattern := range []string{`%[1]d`, `{"numeric":[">=",%[1]d,"<",%[1]d.5]}`, `{"prefix":"%04[1]d/"}`} {
		var policies []*Policy
		for i := range 1000 {
			p, err := Parse(fmt.Sprintf(`{"kind":["order"],"shop":[`+pattern+`]}`, i), true)
			require.NoError(t, err)
			policies = append(policies, p)
		}
		m := NewIndex(policies).Matcher()
		require.Equal(t, []int{17}, m.Match([]byte(`{"kind":"order","shop":[17,"0017/a"]}`), nil))
		require.Len(t, m.tried, 1)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"a":{"b":[1,{"numeric":[">",0,"<",5]}]},"$or":[{"c":[{"wildcard":"a*b"}]},{"d":[{"anything-but":{"prefix":"x"}}]}]}`, `{"a.b":[2],"c":"ab"}`)
	f.Add(`{"a":[{"exists":false},{"cidr":"::/0"},{"equals-ignore-case":"É"}]}`, `{"a":"é"}`)
	f.Fuzz(func(t *testing.T, text, body string) {
		p, err := Parse(text, true)
		if err == nil && p != nil {
			require.Equal(t, tryEach([]*Policy{p}, []byte(body)), append([]int(nil), NewIndex([]*Policy{p}).Matcher().Match([]byte(body), nil)...))
		}
	})
}
