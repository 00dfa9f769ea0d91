package client_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/client"
)

func Example() {
	serverURL, stop := startServer()
	defer stop()

	ctx := context.Background()
	c, err := client.New(serverURL, client.Options{})
	check(err)
	defer c.Close()

	_, err = c.CreateQueue(ctx, "jobs", client.Settings{MaxRetries: new(3)})
	check(err)
	_, err = c.Send(ctx, "jobs", client.Message{Payload: []byte("resize photo 7")})
	check(err)

	job, err := c.Receive(ctx, "jobs", 20*time.Second)
	check(err)
	fmt.Println(string(job.Payload))
	check(c.Ack(ctx, job.Lease))
	fmt.Println(client.KindOf(c.Ack(ctx, job.Lease)))
	// Output:
	// resize photo 7
	// stale_token
}

// startServer stands in for the bobbin command.
func startServer() (serverURL string, stop func()) {
	dir, err := os.MkdirTemp("", "bobbin")
	check(err)
	node, err := engine.Open(dir, engine.Options{})
	check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	s, err := server.New(node, server.Options{})
	check(err)
	go func() { check(s.Serve(listener)) }()
	return "http://" + listener.Addr().String(), func() {
		check(s.Shutdown(context.Background()))
		check(node.Close())
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
