package move

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// position is how far an input has been read: so many messages, whose digest this is.
type position struct {
	messages int
	digest   string
}

// after covers what a message is, and not how it stands. So a second export of
// the same messages counts as the same input, even if some have been leased since.
func (p position) after(m *client.PortableMessage) position {
	sum := sha256.New()
	fmt.Fprintf(sum, "%s %q %q %q %q\n", p.digest, m.ID, m.Group, m.Headers, m.HeaderTypes)
	if m.ID == "" { // A line that was not exported has nothing else to tell it from another.
		fmt.Fprintf(sum, "%d %q %d %d %q %q\n", m.Priority, m.UniqueKey, m.DeliverAt.UnixMicro(), m.TTLSeconds, m.SQSDedupID, m.Origin)
	}
	if m.Body != nil {
		fmt.Fprint(sum, *m.Body)
	} else {
		fmt.Fprintf(sum, "%s", m.BodyBase64)
	}
	return position{p.messages + 1, fmt.Sprintf("%.16x", sum.Sum(nil))}
}

// lineImport stores the lines of one input. Its bookmark is named by the first message,
// and holds the position of the last that is stored.
type lineImport struct {
	*cli.Session
	bookmark
	tally
	// read is the position of the last message that has been skipped or stored, and resumeAt where an earlier run stopped.
	read, resumeAt position
	lastLine       int
}

// requireQueue goes first, so that a wrong name or URL is reported before any input is used up.
func requireQueue(ctx context.Context, s *cli.Session, queue string, create bool) error {
	_, err := s.Queue(ctx, queue)
	switch {
	case !isMissing(err):
		return err
	case !create:
		return fmt.Errorf("there is no queue %.80q; to make it, give --create", queue)
	}
	b, err := newBlueprint(ctx, s, queue, strings.HasSuffix(queue, ".fifo"))
	if err != nil {
		return err
	}
	return b.apply(ctx, b.queue, false)
}

func importLines(ctx context.Context, s *cli.Session, queue string, again bool) error {
	if cli.IsTerminal(s.In) {
		fmt.Fprintln(s.Err, "Reading from the terminal; Ctrl-D ends the input.")
	}
	im := &lineImport{Session: s, bookmark: bookmark{server: s.Patient, queue: queue}}
	switch err := im.run(ctx, again); {
	case err == nil:
		if im.Imported == 0 && im.Skipped > 0 {
			fmt.Fprintln(s.Err, "The queue has had all of these lines before. To store them once more, give --again.")
		}
		return im.print(s)
	case im.Imported == 0:
		return fmt.Errorf("%w; nothing was imported", err)
	default:
		resume := "the same command"
		if again {
			resume += ", without --again,"
		}
		return fmt.Errorf("%w; imported so far: %s, up to line %d; %s goes on from there", err, cli.Count(im.Imported, "message"), im.lastLine, resume)
	}
}

func (im *lineImport) run(ctx context.Context, again bool) error {
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()
	chunks, shown := streamChunks(ctx, im.In), newProgress(im.Err)
	defer shown.clear()
	for {
		var next chunk
		select {
		case next = <-chunks:
		case <-ctx.Done():
			return errInterrupted
		}
		// A request outlasts a signal, so that the tally is exact.
		if err := im.take(context.WithoutCancel(ctx), next.lines, again); err != nil {
			return err
		}
		switch {
		case next.end == nil:
			shown.show("so far, imported %s", im.tally)
		case !errors.Is(next.end, io.EOF):
			return next.end
		case im.read.messages < im.resumeAt.messages:
			return im.otherInput()
		default:
			return nil
		}
	}
}

func (im *lineImport) take(ctx context.Context, lines []line, again bool) error {
	if len(lines) > 0 && im.read.messages == 0 {
		if err := im.open(ctx, "lines-"+position{}.after(&lines[0].message).digest); err != nil {
			return err
		}
		if !again {
			_, _ = fmt.Sscan(im.text, &im.resumeAt.messages, &im.resumeAt.digest) // With no bookmark, that is the start.
		}
	}
	for ; len(lines) > 0 && im.read.messages < im.resumeAt.messages; lines = lines[1:] {
		im.read = im.read.after(&lines[0].message)
		im.Skipped++
		if im.read.messages == im.resumeAt.messages && im.read != im.resumeAt {
			return im.otherInput()
		}
	}
	return im.store(ctx, lines)
}

func (im *lineImport) otherInput() error {
	return fmt.Errorf("the input begins as one that the queue has had %s from, but does not go on as that did; to store all of it, give --again",
		cli.Count(im.resumeAt.messages, "message"))
}

// store halves a batch that is refused for its content, until it has found the line and stored those before it.
func (im *lineImport) store(ctx context.Context, lines []line) error {
	if len(lines) == 0 {
		return nil
	}
	messages, reached := make([]client.PortableMessage, len(lines)), im.read
	for i := range lines {
		messages[i], reached = lines[i].message, reached.after(&lines[i].message)
	}
	// The last word tells this step from the same step of another run.
	err := im.advance(ctx, fmt.Sprintf("%d %s %s", reached.messages, reached.digest, rand.Text()), messages)
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case err == nil:
		im.read, im.lastLine = reached, lines[len(lines)-1].number
		im.Imported += len(lines)
		return nil
	case !refused || errors.Is(err, client.ErrUnconfirmed) || (refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusRequestEntityTooLarge):
		return err
	case len(lines) == 1:
		return fmt.Errorf("line %d is refused: %s", lines[0].number, strings.TrimPrefix(refusal.Message, "message at index 0: "))
	}
	if err := im.store(ctx, lines[:len(lines)/2]); err != nil {
		return err
	}
	return im.store(ctx, lines[len(lines)/2:])
}
