package event

import "github.com/bobbin-queue/bobbin/engine/fault"

// Format numbers the sets of events, checkpoint fields and catalog records that
// releases can read. Each format contains the ones before it. A cluster writes
// a format only once every member reads it.
type Format uint64

// The numbers are stored, and cross the network.
const (
	Format1 Format = 1
	Format2 Format = 2

	// NewestFormat is the newest that this release reads.
	NewestFormat = Format2
)

// Require refuses a feature that needs a newer format than f, the one in use.
func (f Format) Require(needed Format, feature string) error {
	if f >= needed {
		return nil
	}
	return fault.New(fault.Unavailable,
		"%s needs format %d, and the cluster writes format %d until every node has been upgraded; `bobbin cluster status` shows which have not",
		feature, needed, f)
}
