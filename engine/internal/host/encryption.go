package host

import "github.com/bobbin-queue/bobbin/engine/internal/catalog"

// ClearData names the spools of which this node may have clear files. Only a replica that
// runs can vouch for its own, so any other directory counts, and goes by its path.
func (h *Host) ClearData() (names []string, err error) {
	numbers, err := SpoolDirs(h.FS, h.Dir)
	for _, number := range append([]uint64{catalog.Number}, numbers...) {
		s := h.View().Spool(number)
		if s == nil {
			names = append(names, SpoolDir(h.Dir, number))
		} else if r := s.Running(); r == nil || !r.Encrypted() {
			names = append(names, s.Record().Title())
		}
	}
	return names, err
}
