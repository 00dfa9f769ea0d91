// Package epoll serves many connections on one thread, with handlers that are written as if
// each had a goroutine to itself.
//
// Invariant: a connection's code runs on one thread at a time, and whatever it does, one
// turn of it holds up the others of its loop for at most two periods of the watchdog.
//
// # A round
//
// Each connection is a coroutine. Where a read, a write or a commit would block, it parks,
// and its loop resumes another. A loop goes round these steps:
//
//  1. It asks epoll which sockets are ready, and sleeps there if nothing else is.
//  2. It resumes those connections. Each reads a request, has it decided, and parks. So do
//     any whose requests have arrived meanwhile.
//  3. It commits for all of them, with one write and one sync.
//  4. It resumes them again, and each writes its reply.
//
// To wake another thread costs about as much as a whole request, and a round wakes none.
//
// # Slow work
//
// A connection that is about to block calls Leave. From then until Rejoin it is resumed on a
// goroutine of its own, while the loop still watches its socket.
//
// Nobody can announce a disk that stalls, so a watchdog backs that up. If a loop stays in one
// step for a whole period, a new goroutine takes the loop over. The old one ends with its step.
//
// The package does nothing on a system that has no epoll, or with the build tag noepoll.
package epoll
