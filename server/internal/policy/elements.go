package policy

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// element is a member of a statement that has a Not form.
type element struct {
	name     string
	optional bool
	read     func(r *reader, name string, raw jsontext.Value) choices[*Request]
}

var elements = []element{
	{name: "Principal", read: (*reader).principals},
	{name: "Action", read: (*reader).actions},
	{name: "Resource", read: (*reader).resources, optional: true},
}

func (r *reader) element(members object, e element) []test {
	name, opposite := e.name, "Not"+e.name
	plain, negated := members[name] != nil, members[opposite] != nil
	switch {
	case !plain && !negated && e.optional:
		return nil
	case plain == negated:
		r.noteUnsupported("it must have exactly one of %s and %s", name, opposite)
		return nil
	case negated:
		name = opposite
	}
	listed := e.read(r, name, members[name])
	return []test{func(request *Request) bool { return listed.mayHold(request, negated) }}
}

func (r *reader) actions(name string, raw jsontext.Value) choices[*Request] {
	return readChoices(r, name, raw, func(pattern string) (func(*Request) bool, bool) {
		pattern = strings.ToLower(pattern)
		return func(request *Request) bool { return MatchWildcards(pattern, request.Action) },
			pattern == "*" || strings.Contains(pattern, ":")
	})
}

func (r *reader) resources(name string, raw jsontext.Value) choices[*Request] {
	return readChoices(r, name, raw, func(pattern string) (func(*Request) bool, bool) {
		anywhere := withoutRegion(pattern)
		matches := func(request *Request) bool {
			return MatchWildcards(pattern, request.Resource) || MatchWildcards(anywhere, withoutRegion(request.Resource))
		}
		return matches, strings.HasPrefix(pattern, "*") || strings.HasPrefix(pattern, "arn:")
	})
}

// withoutRegion blanks the partition and the region of a queue's ARN. Clients write
// whichever they were configured for, and mean this server's queue by it.
func withoutRegion(arn string) string {
	fields := strings.SplitN(arn, ":", 5)
	if len(fields) < 5 || fields[0] != "arn" {
		return arn
	}
	return "arn::" + fields[2] + "::" + fields[4]
}

func (r *reader) principals(name string, raw jsontext.Value) (listed choices[*Request]) {
	kinds, isObject := objectOf(raw)
	if !isObject {
		return readChoices(r, name, raw, compilePrincipal)
	}
	notedBefore := len(r.unsupported)
	if len(kinds) == 0 {
		r.noteUnsupported("%s has no values", name)
	}
	// No caller is ever of the last two kinds.
	r.checkMembers(kinds, "AWS", "Service", "Federated", "CanonicalUser")
	if callers, given := kinds["AWS"]; given {
		listed = readChoices(r, name, callers, compilePrincipal)
	}
	if services, given := kinds["Service"]; given {
		listed.understood = append(listed.understood, readChoices(r, name, services, compileService).understood...)
	}
	listed.incomplete = len(r.unsupported) > notedBefore
	return listed
}

var (
	accountPrincipal = regexp.MustCompile(`^(?:(\d{12})|arn:aws:iam::(\d{12}):root)$`)
	keyPrincipal     = regexp.MustCompile(`^arn:aws:iam::(\d{12}):user/([^*?]+)$`)
	rolePrincipal    = regexp.MustCompile(`^arn:aws:(?:iam|sts)::\d{12}:(?:role|assumed-role|federated-user)/[^*?]+$`)
)

func compileService(service string) (func(*Request) bool, bool) {
	return func(r *Request) bool {
		return r.CallingService != "" && (service == "*" || service == r.CallingService)
	}, true
}

func compilePrincipal(principal string) (func(*Request) bool, bool) {
	if principal == "*" {
		return func(*Request) bool { return true }, true
	}
	if parts := accountPrincipal.FindStringSubmatch(principal); parts != nil {
		account := parts[1] + parts[2]
		return func(r *Request) bool { return r.Account == account }, true
	}
	if parts := keyPrincipal.FindStringSubmatch(principal); parts != nil {
		return func(r *Request) bool { return r.Account == parts[1] && r.KeyID == parts[2] }, true
	}
	return func(*Request) bool { return false }, rolePrincipal.MatchString(principal)
}
