package aws

import (
	"slices"
	"strings"
)

// MaxEntries bounds a batch.
const MaxEntries = 10

// Entry is what every entry of a batch, and of its result, has.
type Entry struct {
	ID string `json:"Id" xml:"Id"`
}

func (e Entry) id() string { return e.ID }

// BatchKind returns a kind of error that only batches have. Prefix starts each code of the service's.
func BatchKind(prefix, shape string) ErrorKind { return ErrorKind{shape, prefix + shape, 400} }

// CheckEntries refuses a batch for its size or its ids. Prefix is as in BatchKind.
func CheckEntries[E interface{ id() string }](prefix string, entries []E) error {
	if len(entries) == 0 {
		return BatchKind(prefix, "EmptyBatchRequest").With("a batch must have at least one entry")
	}
	if len(entries) > MaxEntries {
		return BatchKind(prefix, "TooManyEntriesInBatchRequest").With("a batch has at most %d entries, not %d", MaxEntries, len(entries))
	}
	ids := make([]string, 0, MaxEntries)
	for i := range entries {
		id := entries[i].id()
		if !IsWord(id) {
			return BatchKind(prefix, "InvalidBatchEntryId").With("the Id of an entry must be %s", WordRule)
		}
		if slices.Contains(ids, id) {
			return BatchKind(prefix, "BatchEntryIdsNotDistinct").With("two entries have the Id %q", id)
		}
		ids = append(ids, id)
	}
	return nil
}

// WordRule is that of batch entry ids, queue names and permission labels.
const WordRule = "1 to 80 letters, digits, hyphens and underscores"

// IsWord reports whether a text keeps WordRule.
func IsWord(s string) bool { return len(s) <= 80 && IsLongWord(s) }

// IsLongWord is IsWord at any length.
func IsLongWord(s string) bool {
	return s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") == ""
}

// FailedEntry is one that is refused while the rest of its batch goes ahead.
type FailedEntry struct {
	Entry
	SenderFault   bool
	Code, Message string
}

// Failed returns the result of an entry that is refused.
func (e Entry) Failed(r *Refusal) FailedEntry {
	return FailedEntry{e, r.Party() == "Sender", r.Code, r.Message}
}
