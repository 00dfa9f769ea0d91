// Package engine is Bobbin without the network: durable queues in a directory,
// for the server and for any Go program that wants to embed them.
//
// [Open] returns a [Node], which holds spools, by [Account]. A [Spool] is a set of queues
// that share one log. Send puts messages in a queue, Receive leases them, and
// Ack removes them; a message that is not acked in time is delivered again.
//
// # Durability
//
// A call that returns nil has been synced to disk, along with everything that
// it saw. Errors have a kind from package fault, and every kind but
// fault.Unconfirmed means that nothing changed. A context bounds only the time
// before a call takes effect, so its error also means that nothing changed.
//
// Every type here is safe for concurrent use unless it says otherwise, and
// concurrent calls share their syncs. No call keeps a slice that it was given.
package engine
