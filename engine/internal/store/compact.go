package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// occupancy is how much of a source a cut still needs.
type occupancy struct {
	*source
	live, size int64
	// job is the pack that its survivors move to, or nil if it stays as it is.
	job *packJob
}

// packJob is the survivors of neighbouring sources.
type packJob struct {
	from []*occupancy
	live int64
	refs []event.PayloadRef
}

// compact returns what takes the place of a cut's closed sources: those that
// are mostly live, as they are, and new packs for the rest. It also returns the
// dead bytes that it left for later.
func (s *Store) compact(ctx context.Context, cut *Cut, closed int, budget int64, thorough bool) (kept []*source, left int64, err error) {
	all := s.measure(cut)
	occupied := slices.DeleteFunc(slices.Clone(all[:closed]), func(o *occupancy) bool { return o.live == 0 })
	if s.planPacks(occupied, budget, thorough) {
		eachPayload(cut.image, cut.sources, func(place int, ref event.PayloadRef) {
			if job := all[place].job; job != nil {
				job.refs = append(job.refs, ref)
			}
		})
	}
	for _, o := range occupied {
		if o.job != nil && o == o.job.from[0] {
			switch packed, err := s.writePack(ctx, o.job); {
			case errors.Is(err, errUnreadable):
				o.job.cancel()
			case err != nil:
				return nil, 0, err
			default:
				kept = append(kept, packed)
			}
		}
		if o.job == nil {
			kept = append(kept, o.source)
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

// measure works on copies of the sources, as readers are using the originals.
func (s *Store) measure(cut *Cut) []*occupancy {
	sizes := map[uint64]int64{}
	for _, segment := range s.log.Segments() {
		sizes[segment.ID] = segment.Bytes
	}
	all := make([]*occupancy, len(cut.sources))
	for i, source := range cut.sources {
		all[i] = &occupancy{source: new(*source), size: source.packed + sizes[source.segment]}
	}
	eachPayload(cut.image, cut.sources, func(place int, ref event.PayloadRef) {
		all[place].live += event.PayloadOverhead + int64(ref.Size)
	})
	return all
}

// eachPayload searches only when a payload is not in the source of the one before.
// It passes over one that no source covers, as a snapshot leaves out what its sender cannot read.
func eachPayload(image *state.Image, sources []*source, visit func(place int, ref event.PayloadRef)) {
	place := -1
	for ref := range image.Payloads {
		if place < 0 || ref.Seq < sources[place].first || (place+1 < len(sources) && ref.Seq >= sources[place+1].first) {
			place = sourceOf(sources, ref.Seq)
		}
		if place >= 0 {
			visit(place, ref)
		}
	}
}

// planPacks packs what is under half live, along with small neighbours so that
// files do not multiply, and reports whether there is anything to pack.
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
		due, small := o.sparse && (wasSparse || thorough), !o.sparse && o.live < s.options.SegmentBytes/32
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

// errUnreadable leaves a damaged file in place, where its messages show as
// unavailable and an operator may yet repair it.
var errUnreadable = errors.New("a payload cannot be read")

const packReadStep = 64

func (s *Store) writePack(ctx context.Context, job *packJob) (*source, error) {
	slices.SortFunc(job.refs, func(a, b event.PayloadRef) int { return cmp.Compare(a.Seq, b.Seq) })
	f := s.newFile(packSuffix)
	err := snapshot.WritePack(s.options.FS, s.path(f), func(put func(uint64, []byte) error) (err error) {
		var buffer []byte
		for refs := range slices.Chunk(job.refs, packReadStep) {
			buffer = s.ReadPayloads(refs, buffer, func(i int, payload []byte, unreadable error) {
				switch {
				case disk.IsShortage(unreadable):
					err = unreadable
				case unreadable != nil:
					job.markDamaged(refs[i].Seq)
					err = errUnreadable
				case err == nil:
					err = put(uint64(refs[i].Seq), payload)
				}
			})
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	pack, err := snapshot.OpenPack(s.options.FS, s.path(f))
	return &source{first: job.refs[0].Seq, packNumber: f.number, packed: job.live, pack: pack}, err
}

func (job *packJob) markDamaged(seq event.Seq) {
	for _, o := range slices.Backward(job.from) {
		if o.first <= seq {
			o.damaged = true
			return
		}
	}
}
