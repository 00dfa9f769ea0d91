package store

import (
	"context"
	"errors"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/snapshot"
)

// occupancy says how many bytes of a payload file are live at a snapshot point.
type occupancy struct {
	*payloadFile
	live, size int64
	// condemned is set if a scrub needs the file to go, however much of it is live.
	condemned bool
	// job is the pack that its live payloads move to, or nil if the file stays.
	job *packJob
}

// packJob is a pack to be written from the live payloads of neighbouring files. They must
// be neighbours because each file covers one unbroken range of seqs.
type packJob struct {
	from []*occupancy
	live int64
	refs []event.PayloadRef
}

// compact writes packs, and returns the payload files that replace the first closed ones
// of a snapshot point. Left is the dead bytes in the sparse files that it did not pack.
func (s *Store) compact(ctx context.Context, point *SnapshotPoint, closed int, budget int64, thorough bool) (kept []*payloadFile, left int64, err error) {
	all := s.measure(point)
	if err := point.Scrub.condemn(all); err != nil {
		return nil, 0, err
	}
	occupied := slices.DeleteFunc(slices.Clone(all[:closed]), func(o *occupancy) bool { return o.live == 0 })
	if s.planPacks(occupied, budget, thorough) {
		eachPayload(point.image, point.payloadFiles, func(place int, ref event.PayloadRef) {
			if job := all[place].job; job != nil {
				job.refs = append(job.refs, ref)
			}
		})
	}
	for _, o := range occupied {
		if o.job != nil && o == o.job.from[0] {
			packed, err := s.writePack(ctx, o.job)
			switch {
			case errors.Is(err, errUnreadable):
				o.job.cancel()
			case err != nil:
				return nil, 0, err
			default:
				kept = append(kept, packed)
			}
		}
		if o.job == nil {
			kept = append(kept, o.payloadFile)
			if o.sparse && !o.damaged {
				left += o.size - o.live
			}
		}
	}
	return kept, left, nil
}

func (job *packJob) cancel() {
	for _, o := range job.from {
		o.job = nil
	}
}

// measure returns the occupancy of each payload file. It copies the files' descriptions,
// as compact will change them while readers use the originals.
func (s *Store) measure(point *SnapshotPoint) []*occupancy {
	sizes := map[uint64]int64{}
	for _, segment := range s.log.Segments() {
		sizes[segment.ID] = segment.Bytes
	}
	all := make([]*occupancy, len(point.payloadFiles))
	for i, pf := range point.payloadFiles {
		all[i] = &occupancy{payloadFile: new(*pf), size: pf.packed + sizes[pf.segment]}
	}
	eachPayload(point.image, point.payloadFiles, func(place int, ref event.PayloadRef) {
		all[place].live += event.PayloadOverhead + int64(ref.Size)
	})
	return all
}

// eachPayload visits every live payload, with the index of the file that holds it. It
// skips a payload that no file covers, which happens if the sender of a snapshot could
// not read it.
func eachPayload(image *state.Image, payloadFiles []*payloadFile, visit func(place int, ref event.PayloadRef)) {
	place := -1
	for ref := range image.Payloads {
		if place < 0 || ref.Seq < payloadFiles[place].first || (place+1 < len(payloadFiles) && ref.Seq >= payloadFiles[place+1].first) {
			place = fileOf(payloadFiles, ref.Seq)
		}
		if place >= 0 {
			visit(place, ref)
		}
	}
}

// planPacks assigns files to pack jobs, and reports whether there is any job.
//
// A file is packed if it is condemned, or if it is under half live and either was so at the
// previous checkpoint too or thorough is set. Very small files join their neighbours, so
// that files do not multiply. A job holds at most a segment's worth of payloads, and all
// jobs together at most budget.
func (s *Store) planPacks(occupied []*occupancy, budget int64, thorough bool) (planned bool) {
	job, worthwhile := &packJob{}, false
	finish := func() {
		if worthwhile || len(job.from) > 1 {
			planned, budget = true, budget-job.live
		} else {
			job.cancel()
		}
		job, worthwhile = &packJob{}, false
	}
	for _, o := range occupied {
		wasSparse := o.sparse
		o.sparse = 2*o.live < o.size
		due := o.condemned || (o.sparse && (wasSparse || thorough))
		small := !o.sparse && o.live < s.options.SegmentBytes/32
		if job.live+o.live > s.options.SegmentBytes {
			finish()
		}
		if o.damaged || (!due && !small) || job.live+o.live > budget {
			finish()
			continue
		}
		o.job, job.from, job.live, worthwhile = job, append(job.from, o), job.live+o.live, worthwhile || due
	}
	finish()
	return planned
}

// errUnreadable cancels a pack job. The damaged file stays in place, where its messages
// show as unavailable and an operator may yet repair it.
var errUnreadable = errors.New("a payload cannot be read")

func (s *Store) writePack(ctx context.Context, job *packJob) (*payloadFile, error) {
	f := s.newFile(packSuffix)
	err := snapshot.WritePack(ctx, s.options.FS, s.path(f), func(put func(uint64, []byte) error) error {
		return PayloadReader(s.ReadPayloads).Each(slices.Values(job.refs), func(seq event.Seq, payload []byte, unreadable error) error {
			if unreadable != nil {
				job.markDamaged(seq)
				return errUnreadable
			}
			return put(uint64(seq), payload)
		})
	})
	if err != nil {
		return nil, err
	}
	pack, err := snapshot.OpenPack(s.options.FS, s.path(f))
	return &payloadFile{first: slices.MinFunc(job.refs, bySeq).Seq, packNumber: f.number, packed: job.live, pack: pack}, err
}

// markDamaged keeps the file that holds seq out of later jobs.
func (job *packJob) markDamaged(seq event.Seq) {
	for _, o := range slices.Backward(job.from) {
		if o.first <= seq {
			o.damaged = true
			return
		}
	}
}
