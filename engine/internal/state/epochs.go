package state

// nextEpoch returns the epoch to start after an unclean stop.
//
// A token holds only its era, the low byte of its epoch, so a server that keeps
// crashing comes round to the same era. Tokens that were lost with the end of
// the log must not match then. They date from the last epoch that is known to
// have sent a message, or from the one after it, so those two eras are left out.
func (s *State) nextEpoch() uint32 {
	lastSent := s.IDOf(s.lastSeq).Epoch
	next := s.epoch() + 1
	for next > lastSent+1 && uint8(next-lastSent) <= 1 {
		next++
	}
	return next
}
