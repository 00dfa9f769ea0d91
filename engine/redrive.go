package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Redrive is a task that moves the messages that a queue held when it started,
// oldest first, by sending them as new ones. It waits for those that are in
// flight or delayed, for the FIFO groups that they block, and for a unique key that
// is held in the destination. Each message is in exactly one queue at all times, and
// the task goes on after a restart.
type Redrive struct {
	// StartedAt also names the task within its queue.
	StartedAt time.Time
	// Destination is empty if dead letters go back where they came from.
	Destination string
	// PerSecond is 0 if the task sets no pace.
	PerSecond int
	// Error is empty unless the task was started by RedriveByError.
	Error  string
	Status RedriveStatus
	// Total is how many messages the queue held at the start, less the failed ones.
	// Moved ends lower if receivers remove some. It ends higher if messages that
	// were sent before the start are dead-lettered to the queue meanwhile.
	Moved, Total int64
}

// RedriveStatus is how far a Redrive has come.
type RedriveStatus string

// The statuses.
const (
	RedriveRunning         RedriveStatus = "running"
	RedriveCompleted       RedriveStatus = "completed"
	RedriveCancelled       RedriveStatus = "cancelled"
	RedriveLostDestination RedriveStatus = "lost destination" // a message's is deleted or draining
	RedriveUnknownOrigin   RedriveStatus = "unknown origin"   // a message is no dead letter

	// The task moved all but the messages that have failed. Recover them, and start another.
	RedriveLeftFailed RedriveStatus = "left failed messages"
	// The task moved all but the messages whose payloads cannot be read, and
	// those behind them in their FIFO groups.
	RedriveLeftUnreadable RedriveStatus = "left unreadable messages"
	// The task left the messages whose unique keys their destination holds. On a FIFO queue it ended at the first.
	RedriveLeftDuplicates RedriveStatus = "left duplicates"
)

func newRedrive(d *state.Decision, task event.Redrive) Redrive {
	statuses := [...]RedriveStatus{
		event.RedriveRunning: RedriveRunning, event.RedriveCompleted: RedriveCompleted, event.RedriveCancelled: RedriveCancelled,
		event.RedriveLostDestination: RedriveLostDestination, event.RedriveUnknownOrigin: RedriveUnknownOrigin,
		event.RedriveLeftFailed: RedriveLeftFailed, event.RedriveLeftUnreadable: RedriveLeftUnreadable, event.RedriveLeftDuplicates: RedriveLeftDuplicates,
	}
	return Redrive{d.Wall(task.StartedAt).Time(), task.Destination, task.PerSecond, task.Error, statuses[task.Status], task.Moved, task.Total}
}

// StartRedrive starts a task. A queue runs one at a time, and a spool 100.
func (s *Spool) StartRedrive(ctx context.Context, queue, destination string, perSecond int) (Redrive, error) {
	return s.AsSeen(queue, Seen{}).StartRedrive(ctx, destination, perSecond)
}

// RedriveByError is StartRedrive for the messages whose LastError contains a text,
// whether or not they have failed. They move in send order, ahead of others of their groups.
func (s *Spool) RedriveByError(ctx context.Context, queue, destination string, perSecond int, text string) (Redrive, error) {
	return s.AsSeen(queue, Seen{}).RedriveByError(ctx, destination, perSecond, text)
}

// Redrives lists a queue's last 10 tasks, newest first.
func (s *Spool) Redrives(ctx context.Context, queue string) ([]Redrive, error) {
	return decide(ctx, s, func(d *state.Decision) (list []Redrive, err error) {
		tasks, err := d.Redrives(queue)
		for _, task := range tasks {
			list = append(list, newRedrive(d, task))
		}
		return list, err
	})
}

// CancelRedrive stops a task. If it is not running, the error is fault.StaleToken.
func (s *Spool) CancelRedrive(ctx context.Context, queue string, startedAt time.Time) (Redrive, error) {
	return decide(ctx, s, func(d *state.Decision) (Redrive, error) {
		task, err := d.CancelRedrive(queue, event.Instant(startedAt.UnixMicro()))
		return newRedrive(d, task), err
	})
}
