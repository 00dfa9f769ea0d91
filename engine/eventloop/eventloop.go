// Package eventloop lets a server call the engine from an event loop, where one thread
// serves many requests and so must never block.
//
// The server puts a [Caller] in each call's context. Where the engine would block, it then
// parks the caller, and the thread goes on with another. Once all have had their turn, the
// thread commits for them by itself. So a busy spool takes one sync for each round, and no
// request wakes a second thread.
//
// It is unstable, and a program that embeds queues does not need it.
package eventloop

import "context"

// Waker is told that something has happened. Wake is for any goroutine, and never blocks.
type Waker interface{ Wake() }

// Caller is one request at a time, as the engine sees it.
type Caller interface {
	Waker
	// Park suspends the caller until Wake, which may have come already. It may also return for no reason.
	Park()
	// Leave comes before work that blocks or takes long. The rest of the request runs on a goroutine of its own.
	Leave()

	// Drive reports whether the caller's loop will call Commit, or else Wake, before it sleeps.
	Drive(Committer) bool

	// Holds reports whether the caller would rather go on at once, as if its command had
	// been committed. It is then given the Outcome, and must reveal nothing until that succeeds.
	Holds() bool
	Hold(Outcome)
}

// Committer is a spool's log. Commit stores the commands that wait, on the thread that
// calls it. Wake leaves that to the spool's own goroutine.
type Committer interface {
	Waker
	Commit()
}

// Outcome is the end of one command.
type Outcome interface {
	// Await parks the caller until the command is committed, or has failed.
	Await(Caller) error
}

type callerKey struct{}

// WithCaller returns a context for the calls of one Caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns nil for a call that may block.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Leave calls Leave on the context's Caller, if it has one.
func Leave(ctx context.Context) {
	if caller := CallerOf(ctx); caller != nil {
		caller.Leave()
	}
}
