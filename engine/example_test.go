package engine_test

import (
	"context"
	"fmt"
	"os"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// must and check stand in for a program's own handling of errors.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A message outlives the process that sent it.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "bobbin"))
	defer os.RemoveAll(dir)

	node := must(engine.Open(dir, engine.Options{}))
	spool := must(node.Spool(engine.DefaultSpool))
	must(spool.CreateQueue(ctx, "emails", engine.DefaultSettings()))
	must(spool.Send(ctx, "emails", engine.Message{Payload: []byte("welcome, Ada")}))
	check(node.Close())

	node = must(engine.Open(dir, engine.Options{}))
	defer node.Close()
	spool = must(node.Spool(engine.DefaultSpool))
	for _, delivery := range must(spool.Receive(ctx, "emails", engine.ReceiveOptions{Max: 10})) {
		fmt.Printf("%s: %s\n", delivery.ID, delivery.Payload)
		check(spool.Ack(ctx, delivery.Lease))
	}
	// Output: 1-1: welcome, Ada
}

// A sender that does not know whether its send was stored can repeat it.
func ExampleSpool_SendOnce() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "bobbin"))
	defer os.RemoveAll(dir)
	node := must(engine.Open(dir, engine.Options{}))
	defer node.Close()
	spool := must(node.Spool(engine.DefaultSpool))
	must(spool.CreateQueue(ctx, "charges", engine.DefaultSettings()))

	for range 2 {
		receipt := must(spool.SendOnce(ctx, "charges", "order-42", engine.Message{Payload: []byte("9.99")}))
		fmt.Println(receipt.IDs, "repeat:", receipt.Repeat)
	}
	// Output:
	// [1-1] repeat: false
	// [1-1] repeat: true
}

// A step of a pipeline finishes its input and queues its output in one commit.
func ExampleSpool_AckAndSend() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "bobbin"))
	defer os.RemoveAll(dir)
	node := must(engine.Open(dir, engine.Options{}))
	defer node.Close()
	spool := must(node.Spool(engine.DefaultSpool))
	must(spool.CreateQueue(ctx, "uploads", engine.DefaultSettings()))
	must(spool.CreateQueue(ctx, "thumbnails", engine.DefaultSettings()))
	must(spool.Send(ctx, "uploads", engine.Message{Payload: []byte("cat.png")}))

	upload := must(spool.Receive(ctx, "uploads", engine.ReceiveOptions{}))[0]
	thumbnail := engine.Message{Payload: fmt.Appendf(nil, "small-%s", upload.Payload)}
	must(spool.AckAndSend(ctx, upload.Lease, "thumbnails", thumbnail))

	_, err := spool.AckAndSend(ctx, upload.Lease, "thumbnails", thumbnail)
	fmt.Println("again:", fault.KindOf(err))
	fmt.Println("thumbnails:", must(spool.Queue(ctx, "thumbnails")).Stats.Total)
	// Output:
	// again: stale token
	// thumbnails: 1
}
