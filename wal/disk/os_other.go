//go:build !linux

package disk

import "golang.org/x/sys/unix"

// blockBytes is the unit of a volume's block counts.
func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Bsize) }
