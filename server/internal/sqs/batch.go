package sqs

import (
	"slices"
	"strings"
)

const maxEntries = 10

// entry is what every entry of a batch, and of its result, has.
type entry struct {
	ID string `json:"Id" xml:"Id"`
}

func (e entry) id() string { return e.ID }

func checkEntries[E interface{ id() string }](entries []E) error {
	if len(entries) == 0 {
		return emptyBatch.with("a batch must have at least one entry")
	}
	if len(entries) > maxEntries {
		return tooManyEntries.with("a batch has at most %d entries, not %d", maxEntries, len(entries))
	}
	ids := make([]string, 0, maxEntries)
	for i := range entries {
		id := entries[i].id()
		if !isWord(id) {
			return invalidEntryID.with("the Id of an entry must be %s", wordRule)
		}
		if slices.Contains(ids, id) {
			return repeatedEntryID.with("two entries have the Id %q", id)
		}
		ids = append(ids, id)
	}
	return nil
}

// wordRule is that of batch entry ids, queue names and permission labels.
const wordRule = "1 to 80 letters, digits, hyphens and underscores"

func isWord(s string) bool {
	return s != "" && len(s) <= 80 && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") == ""
}

type failedEntry struct {
	entry
	SenderFault   bool
	Code, Message string
}

func (c *call) failed(e entry, err error) failedEntry {
	r := c.refusalFor(err)
	return failedEntry{e, r.party() == "Sender", r.code, r.message}
}
