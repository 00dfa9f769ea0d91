package sns

import (
	"encoding/base64"
	"encoding/xml"
	"maps"
	"slices"
	"strings"
)

// pageSize is that of every listing.
const pageSize = 100

// members is a list, whose element is written even if it is empty.
type members[T any] struct {
	Items []T `xml:"member"`
}

// entries is a map of attributes.
type entries map[string]string

func (all entries) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	type entry struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	}
	var list struct {
		Entries []entry `xml:"entry"`
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		list.Entries = append(list.Entries, entry{key, all[key]})
	}
	return e.EncodeElement(list, start)
}

// offer leaves out an attribute that is empty.
func (all entries) offer(name, value string) {
	if value != "" {
		all[name] = value
	}
}

type attributesOutput struct{ Attributes entries }

// A token names the last item of a page, so deletions between pages make a listing skip nothing.
func tokenAfter(last string) string {
	return base64.RawURLEncoding.EncodeToString([]byte("after " + last))
}

func parseToken(token string) (after string, err error) {
	decoded, err := base64.RawURLEncoding.DecodeString(token)
	after, genuine := strings.CutPrefix(string(decoded), "after ")
	if token != "" && (err != nil || !genuine) {
		return "", invalid("NextToken is not one that a listing gave")
	}
	return after, nil
}

// parseBool takes either case, as .NET writes True.
func parseBool(text string) (bool, error) {
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return lower == "true", nil
	}
	return false, invalid("it must be true or false")
}
