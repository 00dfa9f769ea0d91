package engine

import "github.com/bobbin-queue/bobbin/engine/internal/state"

func (s *Spool) Image() *state.Image { return s.primary.Image() }
