package config

import (
	"fmt"
	"regexp"
)

// rule repeats one of the catalog's. The engine checks them only once it has
// opened the data, and a bad file must be refused before that.
type rule struct {
	pattern *regexp.Regexp
	words   string
}

const nameWords = " must be 1 to 64 letters, digits, underscores, colons and hyphens"

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9_:-]{1,64}$`)
	planName      = rule{namePattern, "a plan name" + nameWords}
	accountName   = rule{namePattern, "an account name" + nameWords}
	spoolName     = rule{namePattern, "a spool name" + nameWords}
	accountNumber = rule{regexp.MustCompile(`^([0-9]{12})?$`), "an account's number must be 12 digits"}
	keyID         = rule{regexp.MustCompile(`^[A-Za-z0-9_-]{3,64}$`), "a key's id must be 3 to 64 letters, digits, underscores and hyphens"}
	keySecret     = regexp.MustCompile(`^[!-~]{20,128}$`)
)

func (r rule) check(values ...string) error {
	for _, value := range values {
		if !r.pattern.MatchString(value) {
			return fmt.Errorf("%s, not %.90q", r.words, value)
		}
	}
	return nil
}
