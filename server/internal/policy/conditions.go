package policy

import (
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const sourceIPKey = "aws:sourceip"

// conditionKeys gives each key's value, by its name in lower case. "" means that the key is absent.
var conditionKeys = map[string]func(*Request) string{
	sourceIPKey:            sourceIP,
	"aws:securetransport":  func(r *Request) string { return strconv.FormatBool(r.Secure) },
	"aws:currenttime":      func(r *Request) string { return r.Now.UTC().Format(time.RFC3339) },
	"aws:epochtime":        func(r *Request) string { return strconv.FormatInt(r.Now.Unix(), 10) },
	"aws:principalaccount": func(r *Request) string { return r.Account },
	"aws:principalarn":     principalARN,
	"aws:userid":           func(r *Request) string { return r.KeyID },
	"aws:username":         func(r *Request) string { return r.KeyID },
	"aws:useragent":        func(r *Request) string { return r.UserAgent },

	"aws:sourcearn":     func(r *Request) string { return r.SourceARN },
	"aws:sourceaccount": func(r *Request) string { return r.SourceOwner },
	"aws:sourceowner":   func(r *Request) string { return r.SourceOwner },

	"aws:sourcevpc":      onlyWithinAWS,
	"aws:sourcevpce":     onlyWithinAWS,
	"aws:principalorgid": onlyWithinAWS,
}

func onlyWithinAWS(*Request) string { return "" }

func sourceIP(r *Request) string {
	if !r.SourceIP.IsValid() {
		return ""
	}
	return r.SourceIP.String()
}

func principalARN(r *Request) string {
	if r.Account == "" || r.KeyID == "" {
		return ""
	}
	return "arn:aws:iam::" + r.Account + ":user/" + r.KeyID
}

func (r *reader) conditions(raw jsontext.Value) (tests []test) {
	block, ok := objectOf(raw)
	if !ok {
		r.noteUnsupported("the Condition is not a JSON object")
		return nil
	}
	for _, name := range block.names() {
		op, known := parseOperator(name)
		if !known {
			r.noteUnsupported("the condition operator %.80q is unknown", name)
			continue
		}
		keys, ok := objectOf(block[name])
		if !ok || len(keys) == 0 {
			r.noteUnsupported("%s must be an object with condition keys", name)
			continue
		}
		for _, key := range keys.names() {
			valueOf, known := conditionKeys[strings.ToLower(key)]
			if !known {
				r.noteUnsupported("the condition key %.80q is unknown", key)
				continue
			}
			holds := op.test(valueOf, readChoices(r, name+" "+key, keys[key], op.compile))
			if strings.ToLower(key) == sourceIPKey {
				holds = whenSourceUnknown(!r.allows, holds)
			}
			tests = append(tests, holds)
		}
	}
	return tests
}

// whenSourceUnknown fixes the answer for a client whose address cannot be read.
func whenSourceUnknown(answer bool, otherwise test) test {
	return func(r *Request) bool {
		if r.SourceUnknown {
			return answer
		}
		return otherwise(r)
	}
}

// operator is a comparison with any prefix, such as ForAllValues, and suffix
// IfExists. No condition key here has several values, so all that those change is
// the result for a key that is absent.
type operator struct {
	comparison
	decidesAbsent, whenAbsent bool
}

func parseOperator(name string) (op operator, known bool) {
	name, forAll := strings.CutPrefix(name, "ForAllValues:")
	name, forAny := strings.CutPrefix(name, "ForAnyValue:")
	name, ifExists := strings.CutSuffix(name, "IfExists")
	op.comparison, known = comparisons[name]
	if forAll && forAny || name == "Null" && ifExists {
		return op, false
	}
	op.decidesAbsent = name != "Null" || forAll || forAny
	op.whenAbsent = !forAny && (forAll || ifExists || op.negated)
	return op, known
}

func (op operator) test(valueOf func(*Request) string, listed choices[string]) test {
	return func(r *Request) bool {
		value := valueOf(r)
		if value == "" && op.decidesAbsent {
			return op.whenAbsent
		}
		return listed.mayHold(value, op.negated)
	}
}
