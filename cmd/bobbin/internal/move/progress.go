package move

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
)

// progress redraws one line on a terminal. Elsewhere it prints a line now and then, as suits a log.
// It starts with a pause, so a quick job shows only its result.
type progress struct {
	output   io.Writer
	terminal bool

	mu      sync.Mutex
	shownAt time.Time
}

func newProgress(output io.Writer) *progress {
	return &progress{output: output, terminal: cli.IsTerminal(output), shownAt: time.Now()}
}

func (p *progress) show(format string, args ...any) {
	layout, every := "%s\n", 2*time.Second
	if p.terminal {
		layout, every = "\r%s\x1b[K", 100*time.Millisecond
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.shownAt) >= every {
		p.shownAt = time.Now()
		fmt.Fprintf(p.output, layout, fmt.Sprintf(format, args...))
	}
}

// clear makes way for the result.
func (p *progress) clear() {
	if p.terminal {
		fmt.Fprint(p.output, "\r\x1b[K")
	}
}
