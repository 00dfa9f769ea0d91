//go:build !linux

package disk

import "golang.org/x/sys/unix"

// Evict does nothing, as only Linux takes such advice.
func (osFS) Evict(string) bool { return false }

// blockBytes is the unit of a volume's block counts.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Bsize) }
