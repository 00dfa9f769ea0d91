package push

import (
	"maps"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// Unhide returns the headers that a client has given for a URL, with the stored value of each that
// it has left hidden. It refuses if that would hand a stored value to another receiver.
func Unhide(given, stored map[string]string, storedURL, newURL string) (map[string]string, error) {
	if newURL != storedURL && strings.Contains(newURL, settings.Hidden) {
		return nil, fault.New(fault.Invalid, "the URL has %s where a credential was hidden; give it in full", settings.Hidden)
	}
	headers := maps.Clone(given)
	for name, value := range given {
		if value != settings.Hidden {
			continue
		}
		kept, found := stored[name]
		if !found || newURL != storedURL {
			return nil, fault.New(fault.Invalid, "give the value of the header %.80q; %s keeps a stored one only while the URL stays the same", name, settings.Hidden)
		}
		headers[name] = kept
	}
	return headers, nil
}
